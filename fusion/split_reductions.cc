#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/facts/reduction.h"
#include "hlofuse/fusion/prepare.h"
#include "hlofuse/hlo/passes/rewriter.h"

namespace hlofuse {
namespace {

// Neighbouring dimensions that are all reduced, or all kept, taken as one.
struct DimensionRun {
  int64_t size;
  bool reduced;
};
using DimensionRuns = std::vector<DimensionRun>;

void Append(DimensionRun run, DimensionRuns& runs) {
  if (run.size == 1) return;
  if (!runs.empty() && runs.back().reduced == run.reduced) {
    runs.back().size *= run.size;
  } else {
    runs.push_back(run);
  }
}

bool NeedsSplitting(InstructionView reduce, const Device& device) {
  if (reduce->opcode() != Opcode::kReduce || !HasPlainShapes(reduce)) return false;
  const std::optional<ReductionDimensions> dimensions = NormalizeReduction(reduce);
  if (dimensions) return SuitsWarps(*dimensions, device) && !FitsOneBlock(*dimensions, device);
  return reduce.operand_shape(0).element_count / reduce->shape().first_array().element_count >= device.warp_size;
}

// A length near the square root, so that both steps have work for many threads. A divisor needs no padding.
int64_t ChooseChunk(int64_t size, int64_t longest, int64_t warp) {
  const int64_t ideal = std::min(longest, RoundUp(static_cast<int64_t>(std::sqrt(static_cast<double>(size))), warp));
  for (int64_t chunk = ideal; chunk <= std::min(longest, 8 * ideal); ++chunk) {
    if (size % chunk == 0) return chunk;
  }
  for (int64_t chunk = ideal; chunk >= std::max(warp, ideal / 8); --chunk) {
    if (size % chunk == 0) return chunk;
  }
  return ideal;
}

// Reduces the most minor run that is left, or a chunk of it, at each step.
class ReductionSplitter {
 public:
  ReductionSplitter(InstructionView reduce, Rewriter& out, const Device& device)
      : reduce_(reduce),
        out_(out),
        device_(device),
        values_(out.operands().begin(), out.operands().begin() + std::ssize(out.operands()) / 2) {
    const Shape& input = reduce.operand_shape(0);
    for (size_t d = 0; d < input.rank(); ++d)
      Append({input.dimensions[d], DimensionSet(reduce->dimensions()).contains(d)}, runs_);
  }

  InstructionId Split() {
    for (size_t at = runs_.size(); at-- > 0;) {
      if (!runs_[at].reduced) continue;
      Step(at);
      at = runs_.size();
    }
    for (InstructionId& each : values_) each = out_.Reshape(each, reduce_->shape().first_array().dimensions);
    return reduce_->shape().is_tuple() ? out_.Tuple(values_) : values_.front();
  }

 private:
  InstructionId InitialValue(size_t i) const { return out_.operands()[values_.size() + i]; }

  void Step(size_t at) {
    int64_t major = 1;
    int64_t minor = 1;
    for (size_t i = 0; i < runs_.size(); ++i) (i < at ? major : minor) *= i == at ? 1 : runs_[i].size;
    const int64_t size = runs_[at].size;
    const int64_t longest = LongestReduction(minor == 1, device_);
    const int64_t chunk = size <= longest ? size : ChooseChunk(size, longest, device_.warp_size);
    const int64_t chunks = CeilDiv(size, chunk);
    for (size_t i = 0; i < values_.size(); ++i) {
      if (chunks * chunk != size)
        values_[i] = Pad(out_.Reshape(values_[i], DimensionList{major, size, minor}), InitialValue(i), chunks * chunk);
      values_[i] = out_.Reshape(values_[i], DimensionList{major * chunks, chunk, minor});
    }
    ReduceMiddle({major * chunks, minor});
    runs_[at].size = chunks;
    for (const DimensionRun each : std::exchange(runs_, {})) Append(each, runs_);
  }

  InstructionId Pad(InstructionId value, InstructionId filler, int64_t size) {
    const Shape& shape = out_.ShapeOf(value);
    const InstructionId operands[] = {value, filler};
    return out_.Add(
        Opcode::kPad, out_.Array(shape.type, DimensionList{shape.dimensions[0], size, shape.dimensions[2]}), operands,
        {out_.Typed(AttributeKey::kPadding, DimensionList{0, 0, 0, 0, size - shape.dimensions[1], 0, 0, 0, 0})});
  }

  void ReduceMiddle(const DimensionList& sizes) {
    const Shape& whole = reduce_->shape();
    std::vector<InstructionId> operands = values_;
    std::vector<const Shape*> shapes;
    for (size_t i = 0; i < values_.size(); ++i) {
      operands.push_back(InitialValue(i));
      shapes.push_back(&out_.Array(whole.is_tuple() ? whole.elements[i]->type : whole.type, sizes));
    }
    const InstructionId result =
        out_.Add(Opcode::kReduce, whole.is_tuple() ? out_.module().TupleShape(shapes) : *shapes.front(), operands,
                 {out_.Typed(AttributeKey::kDimensions, 1), *reduce_->attributes().Find(AttributeKey::kToApply)});
    for (size_t i = 0; i < values_.size(); ++i) values_[i] = whole.is_tuple() ? out_.Element(result, i) : result;
  }

  InstructionView reduce_;
  Rewriter& out_;
  const Device& device_;
  std::vector<InstructionId> values_;
  DimensionRuns runs_;
};

}  // namespace

void SplitReductions(Module& module, const Device& device) {
  RewriteInstructions(
      module, [&](InstructionView each) { return NeedsSplitting(each, device); },
      [&](InstructionView each, Rewriter& out) { return ReductionSplitter(each, out, device).Split(); });
}

}  // namespace hlofuse
