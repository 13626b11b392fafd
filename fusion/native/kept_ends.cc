#include "hlofuse/fusion/native/kept_ends.h"

#include <algorithm>

namespace hlofuse::native {
namespace {

// What an op has of the sorted rows. Greater values prevail among its operands.
enum class Sorted : uint8_t { kNothing, kSliced, kWhole, kWholeReversed };

class KeptEndFinder {
 public:
  KeptEndFinder(const Body& body, int64_t rows)
      : body_(body),
        rows_(rows),
        along_(body[body.sort()].instruction->dimensions().front()),
        length_(body[body.sort()].size / rows),
        has_(body.size()) {}

  std::optional<KeptEnds> Run() {
    const auto leaves = body_.Leaves(body_.sort());
    for (const OpId leaf : leaves) has_[leaf] = Sorted::kWhole;
    for (const OpId id : body_.ids() | std::views::drop(leaves.back().index() + 1)) {
      if (!Visit(id)) return std::nullopt;
    }
    const auto is_sliced = [&](OpId id) { return has_[id] == Sorted::kSliced; };
    return std::ranges::all_of(body_.results(), is_sliced) ? std::optional(ends_) : std::nullopt;
  }

 private:
  bool Visit(OpId id) {
    const Op& op = body_[id];
    Sorted& has = has_[id];
    for (const Link& link : body_.links(id)) {
      const Sorted given = has_[link.operand];
      if (given == Sorted::kNothing) continue;
      if (link.partitions % rows_ != 0 || op.size == 0 || op.shape->is_tuple()) return false;
      if (given >= Sorted::kWhole && has >= Sorted::kWhole && given != has) return false;
      has = std::max(has, given);
    }
    if (has < Sorted::kWhole) return true;
    if (op.opcode == Opcode::kSlice) {
      const SliceRange range = op.instruction->attributes().SliceAt(static_cast<size_t>(along_));
      const bool is_reversed = has == Sorted::kWholeReversed;
      ends_.head = std::max(ends_.head, is_reversed ? length_ - range.start : range.limit);
      ends_.tail = std::max(ends_.tail, is_reversed ? range.limit : length_ - range.start);
      has = Sorted::kSliced;
      return true;
    }
    if (op.opcode == Opcode::kReverse &&
        DimensionSet(op.instruction->dimensions()).contains(static_cast<size_t>(along_)))
      has = has == Sorted::kWhole ? Sorted::kWholeReversed : Sorted::kWhole;
    return op.opcode == Opcode::kReverse || Category(op.opcode) == OpCategory::kElementwise;
  }

  const Body& body_;
  int64_t rows_;
  int64_t along_;
  int64_t length_;
  IdVector<OpId, Sorted> has_;
  KeptEnds ends_;
};

}  // namespace

std::optional<KeptEnds> FindKeptEnds(const Body& body, int64_t rows) { return KeptEndFinder(body, rows).Run(); }

}  // namespace hlofuse::native
