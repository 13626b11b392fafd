// Splits a loop into rows along dimensions that are not the most major in every array: a state that is a structure of
// arrays, or the slices of an unrolled scan. A row's elements are then several runs of memory.

#include <algorithm>
#include <functional>
#include <utility>

#include "hlofuse/fusion/facts/operand_access.h"
#include "hlofuse/fusion/native/while_facts.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse::native {
namespace {

// Neighbouring dimensions of an array, taken as one.
struct RowAxis {
  int64_t rows = 1;
  int64_t run = 1;  // Its stride.
};

// The major ones come first.
std::vector<RowAxis> RowAxesOf(const Shape& shape) {
  std::vector<RowAxis> axes;
  const DimensionList order = MajorToMinor(shape);
  for (size_t first = 0; first < order.size(); ++first) {
    int64_t rows = 1;
    for (const int64_t last : std::span(order).subspan(first)) {
      rows *= shape.size_of(last);
      axes.push_back({rows, MemoryStride(shape, static_cast<size_t>(last))});
    }
  }
  return axes;
}

class StridedSplitter {
 public:
  StridedSplitter(const Body& body, const WhileFacts& facts, int64_t rows)
      : body_(body), facts_(facts), rows_(rows), runs_(body.size()) {}

  std::optional<RowSplit> Run(OpId state, int64_t run) && {
    runs_[state] = run;
    if (!Spread()) return std::nullopt;
    for (const Carried& each : facts_.states) {
      if (body_[each.state].size <= std::min(kTuning.most_resident_words, rows_ - 1) || runs_[each.state] != 0)
        continue;
      runs_[each.state] = AnyRunOf(each.state);
      if (!Spread()) return std::nullopt;
    }
    if (facts_.test && body_[facts_.test].size > 1 && runs_[facts_.test] == 0) return std::nullopt;
    // Any thread can compute what needs no row, so such a slice may be shared out in any way.
    for (const Stack& each : facts_.stacks) {
      const OpId slice = body_.operand(each.update, 1);
      if (runs_[slice] == 0 && !body_[slice].is_carried()) runs_[slice] = AnyRunOf(slice);
    }
    RowSplit split{.rows = rows_};
    split.is_split.assign(body_.size(), 0);
    for (const OpId id : body_.ids()) split.is_split[id] = runs_[id] != 0 ? 1 : 0;
    split.is_read_anywhere = FindWhatIsReadAnywhere(split.is_split);
    split.runs = std::move(runs_);
    return split;
  }

 private:
  int64_t AnyRunOf(OpId id) const {
    const std::vector<RowAxis> axes = RowAxesOf(*body_[id].shape);
    const auto found = std::ranges::find(axes, rows_, &RowAxis::rows);
    return found == axes.end() ? 0 : found->run;
  }

  // The runs of the operand of which each row of the op reads only its own. Zero if there are none.
  int64_t RunOfOperand(OpId id, size_t position, int64_t run) const {
    const Op& op = body_[id];
    const Link& link = body_.links(id)[position];
    const Op& operand = body_[link.operand];
    if (link.in_step) return run;
    if (run * rows_ == op.size && link.partitions % rows_ == 0) return operand.size / rows_;
    if (op.is_joined_reduce || op.opcode == Opcode::kBitcast) return 0;
    const Shape& shape = op.shape->first_array();
    int64_t covered = 1;
    int64_t found = 0;
    for (const int64_t own : MajorToMinor(shape) | std::views::reverse) {
      const auto d = static_cast<size_t>(own);
      if (covered >= rows_ || MemoryStride(shape, d) != run * covered) continue;
      const std::optional<DimensionSource> source = SourceOf(*op.instruction, position, *operand.shape, d);
      if (!source || source->shift != 0 || operand.shape->dimensions[source->dimension] != shape.dimensions[d])
        return 0;
      const int64_t stride = MemoryStride(*operand.shape, source->dimension);
      if (covered == 1) found = stride;
      if (stride != found * covered) return 0;
      covered *= shape.dimensions[d];
    }
    return covered == rows_ ? found : 0;
  }

  int64_t RunOfUser(OpId id, size_t position) const {
    const Link& link = body_.links(id)[position];
    if (link.in_step) return runs_[link.operand];
    const auto fits = [&](int64_t run) { return RunOfOperand(id, position, run) == runs_[link.operand]; };
    if (body_[id].size % rows_ == 0 && fits(body_[id].size / rows_)) return body_[id].size / rows_;
    for (const RowAxis& each : RowAxesOf(body_[id].shape->first_array())) {
      if (each.rows == rows_ && fits(each.run)) return each.run;
    }
    return 0;
  }

  // Returns false if some row would read another.
  bool Spread() {
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (const OpId id : body_.ids()) {
        for (size_t at = 0; facts_.is_live[id] != 0 && at < body_[id].link_count; ++at) {
          const int64_t given = runs_[body_.operand(id, at)];
          if (given == 0) continue;
          if (runs_[id] == 0) runs_[id] = RunOfUser(id, at);
          if (runs_[id] == 0 || RunOfOperand(id, at, runs_[id]) != given) return false;
        }
      }
      for (const Carried& each : facts_.states) {
        if (runs_[each.next] == 0 || runs_[each.state] == runs_[each.next]) continue;
        if (std::exchange(runs_[each.state], runs_[each.next]) != 0) return false;
        has_grown = true;
      }
    }
    return true;
  }

  // Also gives runs to the other ops that are read row by row.
  IdVector<OpId, uint8_t> FindWhatIsReadAnywhere(const IdVector<OpId, uint8_t>& is_split) {
    IdVector<OpId, uint8_t> anywhere(body_.size());
    const auto read = [&](OpId id, int64_t run) {
      if (is_split[id] != 0) return;
      if (run == 0 || body_[id].is_carried() || (runs_[id] != 0 && runs_[id] != run)) anywhere[id] = 1;
      runs_[id] = run;
    };
    for (const Carried& each : facts_.states) read(each.next, runs_[each.state]);
    for (const OpId id : body_.ids() | std::views::reverse) {
      if (runs_[id] == 0) anywhere[id] = 1;
      for (size_t at = 0; facts_.is_live[id] != 0 && at < body_[id].link_count; ++at)
        read(body_.operand(id, at), anywhere[id] != 0 ? 0 : RunOfOperand(id, at, runs_[id]));
    }
    return anywhere;
  }

  const Body& body_;
  const WhileFacts& facts_;
  int64_t rows_;
  IdVector<OpId, int64_t> runs_;  // Zero where an op is not split.
};

}  // namespace

std::optional<RowSplit> FindStridedSplit(const Body& body, const WhileFacts& facts, int64_t least_rows) {
  const OpId largest =
      std::ranges::max(facts.states, {}, [&](const Carried& each) { return body[each.state].size; }).state;
  std::vector<RowAxis> axes = RowAxesOf(*body[largest].shape);
  std::ranges::sort(axes, std::greater(), [](const RowAxis& each) { return std::pair(each.rows, each.run); });
  for (const RowAxis& each : axes) {
    if (each.rows < least_rows || body[largest].size / each.rows > kTuning.most_resident_words) break;
    if (std::optional<RowSplit> split = StridedSplitter(body, facts, each.rows).Run(largest, each.run)) return split;
  }
  return std::nullopt;
}

}  // namespace hlofuse::native
