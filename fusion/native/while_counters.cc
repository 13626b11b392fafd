// Follows the scalars that change by the same step in each trip.

#include <algorithm>
#include <limits>
#include <optional>

#include "hlofuse/fusion/native/while_facts.h"
#include "hlofuse/hlo/element.h"

namespace hlofuse::native {
namespace {

constexpr int64_t kLargestCounter = std::numeric_limits<int32_t>::max();  // So that no type wraps.

// Its values in the first trip and in the last, with equal steps between them.
struct Counter {
  int64_t first = 0;
  int64_t last = 0;

  bool is_constant() const { return first == last; }
};

class CounterFinder {
 public:
  CounterFinder(const Body& body, int64_t trips) : body_(body), trips_(trips), counters_(body.size()) {}

  std::optional<Counter> Run(OpId wanted) && {
    for (const OpId id : body_.ids() | std::views::take(wanted.index() + 1)) {
      const Op& op = body_[id];
      if (op.size != 1 || !(op.type() == ElementType::kPred || (IsInteger(op.type()) && BitWidth(op.type()) >= 32)))
        continue;
      const std::optional<Counter> found = op.is_carried() ? OfState(id) : OfOp(id);
      const int64_t least = Family(op.type()) == TypeFamily::kSigned ? -kLargestCounter : 0;
      const int64_t most = op.type() == ElementType::kPred ? 1 : kLargestCounter;
      if (found && std::min(found->first, found->last) >= least && std::max(found->first, found->last) <= most)
        counters_[id] = found;
    }
    return counters_[wanted];
  }

 private:
  std::optional<int64_t> ConstantOf(OpId id) const {
    const Op& op = body_[body_.BehindBitcasts(id)];
    if (op.opcode != Opcode::kConstant) return std::nullopt;
    return std::clamp(ToInteger(op.type(), ConstantElements(*op.instruction).front()), -2 * kLargestCounter,
                      2 * kLargestCounter);
  }

  std::optional<Counter> OfState(OpId id) const {
    const Carried& carried = body_.loop()->carried[body_[id].number];
    const std::optional<Counter>& initial = counters_[carried.initial];
    if (!initial || body_[carried.next].opcode != Opcode::kAdd) return std::nullopt;
    for (const size_t side : {0U, 1U}) {
      const std::optional<int64_t> step = ConstantOf(body_.operand(carried.next, 1 - side));
      if (step && body_.operand(carried.next, side) == id)
        return Counter{initial->first, initial->first + (trips_ - 1) * *step};
    }
    return std::nullopt;
  }

  static std::optional<Counter> Compare(ComparisonDirection direction, Counter a, Counter b) {
    using enum ComparisonDirection;
    const auto holds = [&](int64_t x, int64_t y) {
      return direction == kLt ? x < y : direction == kLe ? x <= y : direction == kGt ? x > y : x >= y;
    };
    const Counter answer{holds(a.first, b.first) ? 1 : 0, holds(a.last, b.last) ? 1 : 0};
    return direction != kEq && direction != kNe && answer.is_constant() ? std::optional(answer) : std::nullopt;
  }

  std::optional<Counter> OfOp(OpId id) const {
    if (const std::optional<int64_t> value = ConstantOf(id)) return Counter{*value, *value};
    absl::InlinedVector<Counter, 3> of;
    for (const Link& each : body_.links(id)) {
      if (!counters_[each.operand]) return std::nullopt;
      of.push_back(*counters_[each.operand]);
    }
    const Opcode opcode = body_[id].opcode;
    if (opcode == Opcode::kCompare) return Compare(body_[id].instruction->comparison_direction(), of[0], of[1]);
    if (body_[id].type() == ElementType::kPred) return std::nullopt;
    switch (opcode) {
      case Opcode::kAdd:
        return Counter{of[0].first + of[1].first, of[0].last + of[1].last};
      case Opcode::kSubtract:
        return Counter{of[0].first - of[1].first, of[0].last - of[1].last};
      case Opcode::kNegate:
        return Counter{-of[0].first, -of[0].last};
      case Opcode::kSelect:
        return of[of[0].first != 0 ? 1 : 2];
      case Opcode::kConvert:
      case Opcode::kCopy:
        return of[0];
      default:
        return std::nullopt;
    }
  }

  const Body& body_;
  int64_t trips_;
  IdVector<OpId, std::optional<Counter>> counters_;
};

}  // namespace

bool FillsWholeArray(const Body& body, OpId update) {
  const int64_t trips = body.loop()->trips.value_or(0);
  const Shape& whole = *body[update].shape;
  const Shape& window = *body[body.operand(update, 1)].shape;
  if (trips == 0 || trips > kLargestCounter) return false;
  for (size_t d = 0; d < whole.rank(); ++d) {
    const int64_t slices = whole.dimensions[d];
    if (window.dimensions[d] == slices) continue;
    const std::optional<Counter> index = CounterFinder(body, trips).Run(body.operand(update, 2 + d));
    if (!index || window.element_count * slices != whole.element_count) return false;
    const auto [least, most] = std::minmax(index->first, index->last);
    return most - least == trips - 1 && least <= 0 && most >= slices - 1;
  }
  return true;
}

}  // namespace hlofuse::native
