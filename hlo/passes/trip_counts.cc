#include "hlofuse/hlo/passes/trip_counts.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <vector>

#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/element.h"
#include "hlofuse/hlo/passes/rewriter.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

constexpr int64_t kLargestCounter = int64_t{1} << 60;  // Sums of two cannot overflow.

// A constant, or one element of a loop's state plus a constant.
struct Affine {
  std::optional<size_t> element;
  int64_t offset = 0;

  friend bool operator==(const Affine&, const Affine&) = default;
};

using KnownElements = std::map<size_t, int64_t>;
using Affines = IdVector<InstructionId, std::optional<Affine>>;

std::optional<Affine> CombineAffines(Opcode opcode, const Affine& a, const Affine& b) {
  if (opcode == Opcode::kAdd && !(a.element && b.element))
    return Affine{a.element ? a.element : b.element, a.offset + b.offset};
  if (opcode == Opcode::kSubtract && !b.element) return Affine{a.element, a.offset - b.offset};
  int64_t product = 0;
  if (opcode == Opcode::kMultiply && !a.element && !b.element && !__builtin_mul_overflow(a.offset, b.offset, &product))
    return Affine{{}, product};
  return std::nullopt;
}

// What each integer scalar is, given the elements of the parameter that are known.
Affines EvaluateScalars(const Computation& computation, const KnownElements& known) {
  Affines values(computation.size());
  for (const InstructionId id : computation.ids()) {
    const Instruction& each = computation[id];
    if (!IsInteger(each.shape().type) || each.shape().element_count != 1) continue;
    std::optional<Affine>& value = values[id];
    if (each.opcode() == Opcode::kConstant && !each.is_elided_constant()) {
      value = Affine{{}, ToInteger(each.shape().type, ConstantElements(each).front())};
    } else if (each.opcode() == Opcode::kGetTupleElement) {
      const Instruction& tuple = computation[each.operand(0)];
      const auto found = known.find(each.tuple_index());
      if (tuple.opcode() == Opcode::kTuple) value = values[tuple.operand(each.tuple_index())];
      if (tuple.opcode() == Opcode::kParameter)
        value = found == known.end() ? Affine{each.tuple_index(), 0} : Affine{{}, found->second};
    } else if (each.opcode() == Opcode::kCopy || each.opcode() == Opcode::kReshape ||
               (each.opcode() == Opcode::kConvert &&
                BitWidth(each.shape().type) >= BitWidth(computation.operand_shape(each, 0).type))) {
      value = values[each.operand(0)];
    } else if (each.operands().size() == 2) {
      const std::optional<Affine>& a = values[each.operand(0)];
      const std::optional<Affine>& b = values[each.operand(1)];
      if (a && b) value = CombineAffines(each.opcode(), *a, *b);
    }
    if (value && (value->offset > kLargestCounter || value->offset < -kLargestCounter)) value.reset();
  }
  return values;
}

// Of a loop that runs while `distance` is above zero, or with kGe at least zero, and which takes `step` off it each
// trip.
std::optional<int64_t> TripsToClose(int64_t distance, int64_t step, ComparisonDirection direction) {
  using enum ComparisonDirection;
  if (direction == kNe) {
    return step != 0 && distance % step == 0 && distance / step >= 0 ? std::optional(distance / step) : std::nullopt;
  }
  if (direction == kEq) return std::nullopt;
  if (direction == kLt || direction == kLe) {
    distance = -distance;
    step = -step;
  }
  if (direction == kGe || direction == kLe) ++distance;
  if (distance <= 0) return 0;
  return step > 0 ? std::optional((distance + step - 1) / step) : std::nullopt;
}

class TripCounter {
 public:
  explicit TripCounter(Module& module)
      : module_(module), invariants_(module.computation_id_count()), callers_(module.computation_id_count()) {
    for (const ComputationId id : module.computations()) {
      for (const Instruction& each : module[id].instructions)
        each.ForEachCallee([&](ComputationId callee) { ++callers_[callee]; });
    }
  }

  // Callers must come first, since an inner loop's bound may be part of an outer one's state.
  void Visit(ComputationId id) {
    const Computation& computation = module_[id];
    const auto is_open = [](const Instruction& each) {
      return each.opcode() == Opcode::kWhile && !KnownTripCount(each);
    };
    if (std::ranges::none_of(computation.instructions, is_open)) return;
    const Computation old = computation;
    const Affines values = EvaluateScalars(old, invariants_[id]);
    EditInstructions(module_, id, [&](Instruction& each) {
      if (!is_open(each) || each.attributes().Find(AttributeKey::kBackendConfig) != nullptr) return;
      const std::optional<int64_t> trips = Count(each, old[each.operand(0)], values);
      if (!trips) return;
      std::vector<Attribute> attributes(each.attributes().begin(), each.attributes().end());
      attributes.emplace_back(
          AttributeKey::kBackendConfig,
          module_.arena().Copy(Concat(R"(backend_config={"known_trip_count":{"n":")", *trips, "\"}}")));
      each.set_attributes(module_.arena().Copy<Attribute>(attributes));
    });
  }

 private:
  std::optional<int64_t> Count(const Instruction& loop, const Instruction& initial, const Affines& outside) {
    const ComputationId body_id = loop.attributes().Callee(AttributeKey::kBody);
    const Computation& body = module_[body_id];
    const Instruction& next = body[body.root];
    if (initial.opcode() != Opcode::kTuple || next.opcode() != Opcode::kTuple) return std::nullopt;
    KnownElements starts;
    KnownElements invariants;
    const Affines unknowing = EvaluateScalars(body, {});
    for (size_t at = 0; at < initial.operands().size(); ++at) {
      const std::optional<Affine>& start = outside[initial.operand(at)];
      if (!start || start->element) continue;
      starts[at] = start->offset;
      const std::optional<Affine>& after = unknowing[next.operand(at)];
      if (after == Affine{at, 0} || after == start) invariants[at] = start->offset;
    }
    if (callers_[body_id] == 1) invariants_[body_id] = invariants;

    const Computation& condition = module_[loop.attributes().Callee(AttributeKey::kCondition)];
    const Instruction& test = condition[condition.root];
    if (test.opcode() != Opcode::kCompare) return std::nullopt;
    const Affines tested = EvaluateScalars(condition, invariants);
    const Affines stepped = EvaluateScalars(body, invariants);
    int64_t distance = 0;  // The left side less the right.
    int64_t step = 0;
    for (const int64_t sign : {1, -1}) {
      const std::optional<Affine>& side = tested[test.operand(sign > 0 ? 0 : 1)];
      if (!side) return std::nullopt;
      distance += sign * side->offset;
      if (!side->element) continue;
      const std::optional<Affine>& after = stepped[next.operand(*side->element)];
      if (!starts.contains(*side->element) || !after || after->element != side->element) return std::nullopt;
      distance += sign * starts[*side->element];
      step -= sign * after->offset;
    }
    return TripsToClose(distance, step, test.comparison_direction());
  }

  Module& module_;
  IdVector<ComputationId, KnownElements> invariants_;
  IdVector<ComputationId, int> callers_;
};

}  // namespace

void InferTripCounts(Module& module) {
  TripCounter counter(module);
  for (const Launcher& each : FindLaunchers(module)) counter.Visit(each.computation);
}

}  // namespace hlofuse
