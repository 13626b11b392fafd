// Gives each array of each instruction its value, and gathers the values into buffers.

#include <algorithm>
#include <optional>
#include <utility>

#include "hlofuse/fusion/scheduled/buffers.h"
#include "hlofuse/fusion/scheduled/union_find.h"
#include "hlofuse/fusion/xla/predicates/in_place.h"
#include "hlofuse/hlo/branches.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse::scheduled {
namespace {

using Leaves = std::vector<ValueId>;

// Empty if the shape has no such part.
std::span<const ValueId> PartOf(std::span<const ValueId> leaves, const Shape* shape, const ShapeIndex& index) {
  size_t first = 0;
  for (const size_t element : index) {
    if (element >= shape->elements.size()) return {};
    first += FirstArrayOfElement(*shape, element);
    shape = shape->elements[element];
  }
  return leaves.subspan(first, ArrayShapes(*shape).size());
}

// Which element of its start's tuple an op that ends a transfer gives. Nothing for any other op.
std::optional<ShapeIndex> DeliveredElement(Opcode opcode) {
  using enum Opcode;
  if (opcode == kAllGatherDone || opcode == kCollectivePermuteDone || opcode == kAsyncDone) return ShapeIndex{1};
  if (opcode == kCopyDone || opcode == kRecvDone) return ShapeIndex{0};
  return std::nullopt;
}

// Which element of its own tuple holds the operands of an op that starts one, and so keeps them live until its end.
std::optional<size_t> HeldElement(Opcode opcode) {
  using enum Opcode;
  if (opcode == kAllGatherStart || opcode == kCollectivePermuteStart || opcode == kAsyncStart || opcode == kSend)
    return 0;
  return opcode == kCopyStart ? std::optional<size_t>(1) : std::nullopt;
}

bool PassesOperandOn(const Instruction& instruction) {
  using enum Opcode;
  constexpr Opcode kPassers[] = {kAddDependency, kAllReduceDone,       kAsyncUpdate, kBitcast,
                                 kDomain,        kOptimizationBarrier, kTuple};
  return std::ranges::count(kPassers, instruction.opcode()) > 0 ||
         (instruction.opcode() == kCopy && instruction.shape().is_tuple());
}

class ValueFinder {
 public:
  explicit ValueFinder(const Module& module) : module_(module) { found_.sites.resize(module.computation_id_count()); }

  absl::StatusOr<Buffers> Run() && {
    const ComputationId entry = module_.entry();
    std::vector<Leaves> arguments;
    for (const InstructionId each : module_[entry].parameters) arguments.push_back(Define({module_, {entry, each}}));
    const Leaves results = Visit(entry, arguments, 0);
    if (!status_.ok()) return status_;
    const Leaves donated = Donate(arguments, results);
    for (ValueId& each : found_.leaves) each = same_.Find(each);
    FormBuffers();
    const auto buffer_of = [&](ValueId value) -> Buffer& { return found_.buffers[found_.values[value].buffer]; };
    for (const ValueId each : donated) buffer_of(each).is_donated = true;
    for (const ValueId each : found_.Of({entry, module_[entry].root}))
      found_.values[each].is_result = buffer_of(each).holds_result = true;
    return std::move(found_);
  }

 private:
  ValueId NewValue(InstructionView definer, const Shape* shape) { return found_.values.Add({definer.ref(), shape}); }

  Leaves Define(InstructionView instruction) {
    Leaves leaves;
    for (const Shape* each : ArrayShapes(instruction->shape())) leaves.push_back(NewValue(instruction, each));
    return leaves;
  }

  Leaves Copy(InstructionView instruction) const {
    const std::span<const ValueId> leaves = found_.Of(instruction.ref());
    return {leaves.begin(), leaves.end()};
  }

  uint32_t Store(const Leaves& leaves) {
    found_.leaves.insert(found_.leaves.end(), leaves.begin(), leaves.end());
    return static_cast<uint32_t>(found_.leaves.size() - leaves.size());
  }

  // Returns the root's leaves.
  Leaves Visit(ComputationId id, std::span<const Leaves> arguments, int depth) {
    const Computation& computation = module_[id];
    if (found_.sites[id].size() > 0)
      status_.Update(
          InvalidInput("'", computation.name, "' is called from several places, which XLA's schedules never are"));
    if (depth > kMaxScheduleDepth)
      status_.Update(InvalidInput("loops, branches and calls are nested more than ", kMaxScheduleDepth, " deep"));
    if (!status_.ok()) return {};
    found_.sites[id].resize(computation.size());
    for (const InstructionId each : computation.ids()) {
      const InstructionView instruction(module_, {id, each});
      const Leaves leaves = instruction->opcode() == Opcode::kParameter ? arguments[instruction->parameter_number()]
                                                                        : LeavesOf(instruction, depth);
      if (status_.ok() && leaves.size() != ArrayShapes(instruction->shape()).size())
        status_ = InvalidInput("the arrays of '", instruction->name(), "' are not those that it is given");
      if (!status_.ok()) return {};
      found_.sites[id][each].first_leaf = Store(leaves);
      found_.sites[id][each].leaf_count = static_cast<uint32_t>(leaves.size());
    }
    return Copy({module_, {id, computation.root}});
  }

  Leaves LeavesOf(InstructionView instruction, int depth) {
    const Opcode opcode = instruction->opcode();
    const std::optional<ShapeIndex> element =
        opcode == Opcode::kGetTupleElement ? ShapeIndex{instruction->tuple_index()} : DeliveredElement(opcode);
    if (element) {
      const auto part = PartOf(found_.Of(instruction.operand(0).ref()), &instruction.operand_shape(0), *element);
      return {part.begin(), part.end()};
    }
    std::vector<Leaves> operands;
    Leaves all;
    for (const InstructionId each : instruction->operands()) {
      operands.push_back(Copy(instruction.sibling(each)));
      all.insert(all.end(), operands.back().begin(), operands.back().end());
    }
    if (opcode == Opcode::kCall) return Visit(instruction->to_apply(), operands, depth + 1);
    if (opcode == Opcode::kWhile) return VisitLoop(instruction, all, depth + 1);
    if (opcode == Opcode::kConditional) return VisitBranches(instruction, operands, depth + 1);
    if (!PassesOperandOn(*instruction)) return DefineResults(instruction, all);
    all.resize(std::min(all.size(), ArrayShapes(instruction->shape()).size()));
    return all;
  }

  Leaves DefineResults(InstructionView instruction, const Leaves& operands) {
    const Shape& shape = instruction->shape();
    Leaves leaves = Define(instruction);
    if (const std::optional<size_t> element = HeldElement(instruction->opcode())) {
      const std::span<const ValueId> held = PartOf(leaves, &shape, {*element});
      for (size_t at = 0; at < std::min(held.size(), operands.size()); ++at) Equate(held[at], operands[at]);
    }
    for (const Alias& each : InPlaceAliases(instruction)) {
      const InstructionView operand = instruction.operand(each.operand);
      Share(PartOf(leaves, &shape, each.in_result),
            PartOf(found_.Of(operand.ref()), &operand->shape(), each.in_operand));
    }
    return leaves;
  }

  // An array that the body hands back untouched is the same value throughout.
  Leaves VisitLoop(InstructionView loop, const Leaves& initial, int depth) {
    const Leaves state = Define(loop);
    const auto callees = ScheduledCallees(*loop);
    Visit(callees[0], {&state, 1}, depth);
    const Leaves next = Visit(callees[1], {&state, 1}, depth);
    if (!status_.ok()) return {};
    found_.sites[loop.ref().computation][loop.id()].first_state = Store(state);
    Leaves results = initial;
    for (size_t at = 0; at < state.size(); ++at) {
      if (same_.Find(next[at]) == state[at]) {
        Equate(state[at], initial[at]);
      } else {
        results[at] = NewValue(loop, found_.values[state[at]].shape);
      }
    }
    for (const Leaves* each : {&initial, &next, &std::as_const(results)}) Share(state, *each);
    return results;
  }

  Leaves VisitBranches(InstructionView conditional, std::span<const Leaves> operands, int depth) {
    std::vector<Leaves> branches;
    for (const ComputationId each : ScheduledCallees(*conditional))
      branches.push_back(Visit(each, operands.subspan(branches.size() + 1, 1), depth));
    if (!status_.ok()) return {};
    const Leaves results = Define(conditional);
    for (size_t at = 0; at < results.size(); ++at) {
      const auto agrees = [&](const Leaves& each) { return same_.Find(each[at]) == same_.Find(branches[0][at]); };
      // A value from inside a branch cannot be the same in two.
      if (std::ranges::all_of(branches, agrees)) Equate(results[at], branches[0][at]);
    }
    for (const Leaves& each : branches) Share(results, each);
    return results;
  }

  // Returns the arguments that are donated.
  Leaves Donate(std::span<const Leaves> arguments, const Leaves& results) {
    const Computation& entry = module_[module_.entry()];
    Leaves donated;
    for (const Alias& each : ReadAliases(module_.header().attributes.Text(AttributeKey::kInputOutputAlias))) {
      if (each.operand >= arguments.size()) continue;
      const auto given =
          PartOf(arguments[each.operand], &entry[entry.parameters[each.operand]].shape(), each.in_operand);
      Share(given, PartOf(results, &entry.result_shape(), each.in_result));
      donated.insert(donated.end(), given.begin(), given.end());
    }
    return donated;
  }

  // The earlier one stands for both.
  void Equate(ValueId a, ValueId b) {
    same_.Unite(a, b);
    shared_.Unite(a, b);
  }

  void Share(std::span<const ValueId> a, std::span<const ValueId> b) {
    for (size_t at = 0; at < std::min(a.size(), b.size()); ++at) shared_.Unite(a[at], b[at]);
  }

  void FormBuffers() {
    for (const ValueId id : found_.values.ids()) {
      Value& value = found_.values[id];
      const ValueId first = shared_.Find(id);
      value.buffer = first == id ? found_.buffers.Add({}) : found_.values[first].buffer;
      if (same_.Find(id) != id) continue;
      Buffer& buffer = found_.buffers[value.buffer];
      buffer.values.push_back(id);
      buffer.holds_argument |= module_[value.definer].opcode() == Opcode::kParameter;
      buffer.holds_constant |= module_[value.definer].opcode() == Opcode::kConstant;
    }
  }

  const Module& module_;
  Buffers found_;
  UnionFind<ValueId> same_;
  UnionFind<ValueId> shared_;
  absl::Status status_;
};

}  // namespace

absl::InlinedVector<ComputationId, 2> ScheduledCallees(const Instruction& instruction) {
  const Attributes attributes = instruction.attributes();
  if (instruction.opcode() == Opcode::kCall) return {instruction.to_apply()};
  if (instruction.opcode() == Opcode::kWhile)
    return {attributes.Callee(AttributeKey::kCondition), attributes.Callee(AttributeKey::kBody)};
  return instruction.opcode() == Opcode::kConditional ? Branches(instruction) : absl::InlinedVector<ComputationId, 2>();
}

bool IsRenaming(const Instruction& instruction) {
  using enum Opcode;
  constexpr Opcode kRenamings[] = {kAfterAll, kBitcast, kConstant, kGetTupleElement, kParameter, kTuple};
  return std::ranges::count(kRenamings, instruction.opcode()) > 0;
}

absl::StatusOr<Buffers> FindValues(const Module& module) { return ValueFinder(module).Run(); }

}  // namespace hlofuse::scheduled
