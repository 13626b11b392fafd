#include "hlofuse/fusion/step/sharding/propagation.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "hlofuse/fusion/step/sharding/factors.h"
#include "hlofuse/hlo/branches.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse::sharding {
namespace {

constexpr int kMostRounds = 8;  // Each goes forwards and then backwards. Real programs settle in two or three.

// A weight's split must not reach the activations before the batch's has, so some ties wait for the others to settle.
enum class Priority : uint8_t { kDirect, kBroadcast, kSummed };

// Dimensions that should be split alike.
struct Tie {
  absl::InlinedVector<std::pair<ArrayId, size_t>, 3> dimensions;
  Priority priority = Priority::kDirect;
};

class Propagator {
 public:
  Propagator(const Module& module, Mesh& mesh) : module_(module), mesh_(mesh) {
    found_.computations.resize(module.computation_id_count());
  }

  Shardings Run() && {
    Enter(module_.entry());
    while (!stack_.empty()) VisitNext();
    for (const Priority last : {Priority::kDirect, Priority::kBroadcast, Priority::kSummed}) {
      bool changed = true;
      for (int round = 0; round < kMostRounds && changed; ++round) {
        changed = false;
        for (const Tie& each : ties_) changed |= each.priority <= last && Spread(each);
        for (const Tie& each : ties_ | std::views::reverse) changed |= each.priority <= last && Spread(each);
      }
    }
    return std::move(found_);
  }

 private:
  Arrays NewArrays(const Shape& shape) {
    Arrays arrays;
    for (const Shape* each : ArrayShapes(shape))
      arrays.push_back(found_.arrays.Add({each, Split(each->rank()), each->dynamic_dimensions != 0}));
    return arrays;
  }

  // Its ties will stand where it is called, so that a sweep follows the order in which things run.
  ShardedComputation& Enter(ComputationId id) {
    ShardedComputation& entered = found_.computations[id];
    if (std::exchange(entered.is_reached, true)) return entered;
    const Computation& computation = module_[id];
    for (const InstructionId each : computation.parameters)
      entered.parameters.push_back(NewArrays(computation[each].shape()));
    entered.result = NewArrays(computation.result_shape());
    stack_.push_back(id);
    return entered;
  }

  void VisitNext() {
    const ComputationId id = stack_.back();
    ShardedComputation& computation = found_.computations[id];
    if (computation.values.size() < module_[id].size()) {
      computation.values.Add(Visit({module_, {id, InstructionId(computation.values.size())}}));
      return;
    }
    stack_.pop_back();
    const InstructionId root = module_[id].root;
    if (id == module_.entry()) Set(computation.result, StatedFor(module_[id][root]), true);
    TieAll(computation.values[root], computation.result);
  }

  std::vector<std::optional<Split>> StatedFor(const Instruction& instruction) {
    return mesh_.Read(instruction.attributes().Text(AttributeKey::kSharding));
  }

  Arrays Visit(InstructionView op) {
    const Arrays read = op->opcode() == Opcode::kGetTupleElement ? Arrays() : found_.ReadBy(op);
    if (OnlyRegroups(*op)) return Regroup(op, read);
    if (!ControlledCallees(*op).empty()) return VisitControlFlow(op);
    const bool is_parameter = op->opcode() == Opcode::kParameter;
    const Arrays own = is_parameter ? found_.computations[op.ref().computation].parameters[op->parameter_number()]
                                    : NewArrays(op->shape());
    Set(own, StatedFor(*op), ConfigList(*op, "unspecified_dims").empty());
    if (IsAnnotation(*op)) {
      VisitAnnotation(op, read, own);
    } else if (!is_parameter) {
      TieFactors(op, read, own);
    }
    return own;
  }

  Arrays Regroup(InstructionView op, Arrays read) const {
    const size_t count = ArrayShapes(op->shape()).size();
    if (op->opcode() != Opcode::kGetTupleElement) {
      read.resize(count);
      return read;
    }
    const ArrayId* first =
        found_.Of(op.operand(0).ref()).data() + FirstArrayOfElement(op.operand_shape(0), op->tuple_index());
    return {first, first + count};
  }

  Arrays VisitControlFlow(InstructionView op) {
    const std::vector<ComputationId> callees = ControlledCallees(*op);
    size_t operand = op->opcode() == Opcode::kConditional ? 1 : 0;
    for (const ComputationId id : callees) {
      const bool is_new = !found_.computations[id].is_reached;
      ShardedComputation& callee = Enter(id);
      for (const Arrays& each : callee.parameters) TieAll(found_.Of(op.operand(operand++).ref()), each);
      if (is_new)
        callee.result = op->opcode() == Opcode::kWhile ? callee.parameters[0] : found_.computations[callees[0]].result;
    }
    const ShardedComputation& first = found_.computations[callees.front()];
    if (op->opcode() == Opcode::kWhile) {
      const ComputationId condition = op->attributes().Callee(AttributeKey::kCondition);
      if (!found_.computations[condition].is_reached) Enter(condition).parameters = first.parameters;
    }
    return first.result;
  }

  // Inside a shard_map, shapes are those of one device already.
  void VisitAnnotation(InstructionView op, const Arrays& read, const Arrays& own) {
    const std::string_view target = CustomCallTarget(*op);
    if (target == "xla.sdy.GlobalToLocalShape") Set(read, mesh_.ReadNamed(*op, "xla.sdy.in_shardings"), false);
    if (target == "xla.sdy.LocalToGlobalShape") Set(own, mesh_.ReadNamed(*op, "xla.sdy.out_shardings"), true);
    if (target.ends_with("Shape")) {
      for (const ArrayId each : own) found_.arrays[each].is_fixed = true;
    } else {
      TieAll(read, own);
    }
  }

  void TieFactors(InstructionView op, const Arrays& read, const Arrays& own) {
    for (const Factor& factor : FactorsOf(op)) {
      if (factor.size() < 2) continue;
      Tie& tie = ties_.emplace_back(Tie{.dimensions = {}, .priority = Priority::kSummed});
      for (const auto [array, dimension] : factor) {
        tie.dimensions.emplace_back(array < read.size() ? read[array] : own[array - read.size()], dimension);
        if (array >= read.size())
          tie.priority = op->opcode() == Opcode::kBroadcast ? Priority::kBroadcast : Priority::kDirect;
      }
    }
  }

  void TieAll(const Arrays& a, const Arrays& b) {
    for (size_t at = 0; at < std::min(a.size(), b.size()); ++at) {
      for (size_t d = 0; d < std::min(found_.arrays[a[at]].split.size(), found_.arrays[b[at]].split.size()); ++d)
        ties_.push_back({{{a[at], d}, {b[at], d}}});
    }
  }

  void Set(const Arrays& arrays, std::span<const std::optional<Split>> splits, bool fixes) {
    for (size_t at = 0; at < std::min(arrays.size(), splits.size()); ++at) {
      const std::optional<Split>& split = splits[at];
      ShardedArray& array = found_.arrays[arrays[at]];
      if (!split || array.is_fixed) continue;
      for (size_t d = 0; d < std::min(split->size(), array.split.size()); ++d) Grow(array, d, (*split)[d]);
      array.is_fixed = fixes;
    }
  }

  // By those of the axes that the array does not use yet, if they divide the dimension.
  bool Grow(ShardedArray& array, size_t dimension, Axes axes) const {
    const Axes added = axes & ~AllAxesOf(array.split);
    if (added == 0 || array.is_fixed || (array.split[dimension] & ~axes) != 0) return false;
    if (array.shape->dimensions[dimension] % mesh_.SizeOf(array.split[dimension] | added) != 0) return false;
    array.split[dimension] |= added;
    return true;
  }

  bool Spread(const Tie& tie) {
    Axes widest = 0;
    for (const auto& [array, dimension] : tie.dimensions) {
      const Axes axes = found_.arrays[array].split[dimension];
      if ((widest & ~axes) == 0) widest = axes;
    }
    bool changed = false;
    for (const auto& [array, dimension] : tie.dimensions) changed |= Grow(found_.arrays[array], dimension, widest);
    return changed;
  }

  const Module& module_;
  Mesh& mesh_;
  Shardings found_;
  std::vector<ComputationId> stack_;
  std::vector<Tie> ties_;
};

}  // namespace

Arrays Shardings::ReadBy(InstructionView instruction) const {
  Arrays read;
  for (const InstructionId each : instruction->operands()) {
    const Arrays& operand = Of({instruction.ref().computation, each});
    read.insert(read.end(), operand.begin(), operand.end());
  }
  return read;
}

bool OnlyRegroups(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  return Category(opcode) == OpCategory::kPlumbing && opcode != Opcode::kParameter && opcode != Opcode::kConstant;
}

std::vector<ComputationId> ControlledCallees(const Instruction& instruction) {
  const Attributes attributes = instruction.attributes();
  if (instruction.opcode() == Opcode::kWhile) return {attributes.Callee(AttributeKey::kBody)};
  if (instruction.opcode() == Opcode::kCall) return {instruction.to_apply()};
  if (instruction.opcode() != Opcode::kConditional) return {};
  const auto branches = Branches(instruction);
  return {branches.begin(), branches.end()};
}

Shardings Propagate(const Module& module, Mesh& mesh) { return Propagator(module, mesh).Run(); }

}  // namespace hlofuse::sharding
