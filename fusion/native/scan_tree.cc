// Each op is given a meaning from its operands', so any order of XLA's slices, pads and bitcasts will do.
#include "hlofuse/fusion/native/scan_tree.h"

#include <algorithm>
#include <map>

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/native/body.h"
#include "hlofuse/fusion/tuning.h"
#include "hlofuse/hlo/element.h"

namespace hlofuse::native {
namespace {

constexpr size_t kMostOpsOfTree = 256;
constexpr int64_t kMostScannedElements = 1 << 28;  // Each tile has a word among the kernel's counters.
constexpr int64_t kWholeRow = 0;

// What an array holds in each row. The source is seen as going on with the initial value.
struct Prefixes {
  int64_t unit = 1;           // Element k stands for the k-th run of this many of the source's.
  int64_t group = 1;          // It also folds the earlier runs of its group of this many.
  bool is_exclusive = false;  // Then it leaves out its own.
  int64_t repeats = 1;        // Of each element, side by side.

  friend bool operator==(const Prefixes&, const Prefixes&) = default;
};

class TreeReader {
 public:
  TreeReader(InstructionView first, Opcode combiner, int64_t rows)
      : first_(first), combiner_(combiner), rows_(rows), length_(first->shape().element_count / rows) {}

  std::optional<ScanTree> Read(InstructionView root) {
    for (std::vector<InstructionView> open = {root}; !open.empty();) {
      const InstructionView each = open.back();
      open.pop_back();
      if (each.id() < first_.id() || each->operands().empty() || known_.size() == kMostOpsOfTree) return std::nullopt;
      if (!known_.try_emplace(each.id()).second || each.id() == first_.id()) continue;
      open.push_back(each.operand(0));
      if (each->opcode() == combiner_) open.push_back(each.operand(1));
    }
    ScanTree tree{rows_, length_, {}};
    for (auto& [id, prefixes] : known_) {
      const InstructionView op = root.sibling(id);
      const Shape& shape = op->shape();
      if (!IsPlainArray(shape) || !shape.has_default_layout || shape.type != first_->shape().type ||
          shape.element_count == 0 || shape.element_count % rows_ != 0) {
        return std::nullopt;
      }
      const std::optional<Prefixes> found = Describe(op, id == first_.id() ? Prefixes() : known_.at(op->operand(0)));
      if (!found) return std::nullopt;
      prefixes = *found;
      if (prefixes.group >= CountOf(shape) && prefixes.repeats == 1 && prefixes.group > 1) prefixes.group = kWholeRow;
      tree.ops.push_back(op);
    }
    const bool is_whole = known_.at(root.id()) == Prefixes{.group = kWholeRow} && CountOf(root->shape()) == length_;
    return is_whole ? std::optional(std::move(tree)) : std::nullopt;
  }

 private:
  // The one dimension along which an op works, with none but ones after it.
  struct Axis {
    size_t dimension;
    int64_t size;
    bool is_whole_row;
  };

  int64_t CountOf(const Shape& shape) const { return shape.element_count / rows_; }

  std::optional<Axis> AxisOf(const Shape& shape) const {
    size_t dimension = shape.rank();
    while (dimension > 0 && shape.dimensions[dimension - 1] == 1) --dimension;
    if (dimension == 0 || CountOf(shape) % shape.dimensions[dimension - 1] != 0) return std::nullopt;
    return Axis{dimension - 1, shape.dimensions[dimension - 1], shape.dimensions[dimension - 1] == CountOf(shape)};
  }

  // It is folded in many times, so it must be a zero, or else the combiner must not mind.
  bool IsInitialValue(InstructionView value) const {
    if (value->opcode() != Opcode::kConstant || value->is_elided_constant()) return false;
    const auto bits = ConstantElements(*value).front().bits;
    return bits == (combiner_ == Opcode::kAdd ? 0 : ConstantElements(*first_.operand(1)).front().bits);
  }

  std::optional<Prefixes> Describe(InstructionView op, Prefixes from) const {
    const Shape& shape = op->shape();
    const Shape& operand = op.operand_shape(0);
    if (op->opcode() == Opcode::kBitcast || op->opcode() == Opcode::kReshape) return from;
    if (op->opcode() == combiner_) return Join(from, known_.at(op->operand(1)));
    if (from.repeats != 1 || !operand.has_default_layout) return std::nullopt;
    if (op->opcode() == Opcode::kBroadcast) {
      for (size_t d = 0; d < operand.rank(); ++d) {
        if (op->dimensions()[d] != static_cast<int64_t>(d) || operand.dimensions[d] != shape.dimensions[d])
          return std::nullopt;
      }
      from.repeats = shape.element_count / operand.element_count;
      return from;
    }
    const std::optional<Axis> axis = AxisOf(operand);
    if (!axis || shape.rank() != operand.rank()) return std::nullopt;
    for (size_t d = 0; d < shape.rank(); ++d) {
      if (d != axis->dimension && !LeavesAlone(*op, d, operand.dimensions[d])) return std::nullopt;
    }
    switch (op->opcode()) {
      case Opcode::kSlice:
        return Sliced(from, *axis, op->attributes().SliceAt(axis->dimension));
      case Opcode::kPad:
        if (!IsInitialValue(op.operand(1))) return std::nullopt;
        return Padded(from, *axis, op->attributes().PaddingAt(axis->dimension));
      case Opcode::kReduceWindow:
        if (!IsInitialValue(op.operand(1)) || SimpleCombiner(op.module(), *op) != combiner_) return std::nullopt;
        return Scanned(from, *axis, op->attributes().WindowAt(axis->dimension));
      default:
        return std::nullopt;
    }
  }

  static bool IsDense(const WindowDimension& window) {
    return window.stride == 1 && window.base_dilation == 1 && window.window_dilation == 1 && window.padding_high == 0;
  }

  static bool LeavesAlone(const Instruction& op, size_t d, int64_t size) {
    if (op.shape().dimensions[d] != size) return false;
    if (op.opcode() == Opcode::kPad)
      return op.attributes().PaddingAt(d).low == 0 && op.attributes().PaddingAt(d).interior == 0;
    if (op.opcode() != Opcode::kReduceWindow) return true;
    return IsDense(op.attributes().WindowAt(d)) && op.attributes().WindowAt(d).size == 1;
  }

  // The totals within groups, and for each group all that comes before it.
  static std::optional<Prefixes> Join(Prefixes within, Prefixes before) {
    if (within.repeats > 1) std::swap(within, before);
    const bool fits = within.group > 1 && !within.is_exclusive && within.repeats == 1 &&
                      before == Prefixes{within.unit * within.group, kWholeRow, true, within.group};
    return fits ? std::optional(Prefixes{within.unit, kWholeRow}) : std::nullopt;
  }

  static std::optional<Prefixes> Sliced(const Prefixes& from, const Axis& axis, const SliceRange& range) {
    if (range.stride != 1) return std::nullopt;
    if (from.group == kWholeRow && axis.is_whole_row && range.start == 0) return from;
    const bool takes_ends = from.group == axis.size && range.start == axis.size - 1 && !from.is_exclusive;
    return takes_ends ? std::optional(Prefixes{.unit = from.unit * from.group}) : std::nullopt;
  }

  static std::optional<Prefixes> Padded(const Prefixes& from, const Axis& axis, const Padding& padding) {
    if (!axis.is_whole_row || padding.interior != 0 || from.is_exclusive) return std::nullopt;
    if (from.group == 1 && padding.low == 0 && padding.high >= 0) return from;
    const bool shifts = from.group == kWholeRow && padding.low == 1 && padding.high <= 0;
    return shifts ? std::optional(Prefixes{from.unit, kWholeRow, true}) : std::nullopt;
  }

  static std::optional<Prefixes> Scanned(const Prefixes& from, const Axis& axis, const WindowDimension& window) {
    if (from.group != 1 || !IsDense(window) || window.size < axis.size) return std::nullopt;
    if (window.padding_low == window.size - 1) return Prefixes{from.unit, axis.size};
    const bool shifts = axis.is_whole_row && window.padding_low == window.size;
    return shifts ? std::optional(Prefixes{from.unit, kWholeRow, true}) : std::nullopt;
  }

  InstructionView first_;
  Opcode combiner_;
  int64_t rows_;
  int64_t length_;
  std::map<InstructionId, Prefixes> known_;
};

// The first window's last two dimensions are a row.
int64_t LengthOfRow(const Shape& shape) { return shape.dimensions[shape.rank() - 2] * shape.dimensions.back(); }

}  // namespace

bool StartsLongScan(const Instruction& window) {
  const Shape& shape = window.shape();
  return window.opcode() == Opcode::kReduceWindow && shape.is_array() && shape.rank() >= 2 && shape.element_count > 0 &&
         LengthOfRow(shape) > kTuning.longest_scan_in_stages;
}

std::optional<ScanTree> AsLongScan(InstructionView root) {
  const Opcode combiner = root->opcode();
  if (combiner != Opcode::kAdd && combiner != Opcode::kMaximum && combiner != Opcode::kMinimum) return std::nullopt;
  const InstructionView first = root.operand(StartsLongScan(*root.operand(0)) ? 0 : 1);
  const Shape& shape = first->shape().first_array();
  // A total and its flag are published in one word.
  const bool fits_word = BitWidth(shape.type) == 32 || (IsFloating(shape.type) && BitWidth(shape.type) == 16);
  if (!StartsLongScan(*first) || !fits_word || shape.element_count > kMostScannedElements ||
      first.operand(1)->opcode() != Opcode::kConstant || first.operand(1)->is_elided_constant()) {
    return std::nullopt;
  }
  return TreeReader(first, combiner, shape.element_count / LengthOfRow(shape)).Read(root);
}

}  // namespace hlofuse::native
