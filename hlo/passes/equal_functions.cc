// Gives each computation a canonical form, callees first, and points calls at the first function of each form.
//
// Two copies of one function come out of fusion with their instructions, and their fusions' operands, in different
// orders. So the form lists instructions as a walk from the root meets them, and parameters likewise.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/text/attribute_text.h"

namespace hlofuse {
namespace {

// The callee of an instruction that says nothing about its operands' positions, or none.
ComputationId CalleeTakingAnyOrder(const Instruction& instruction) {
  if (IsPlainFusion(instruction) || IsNativeFusion(instruction)) return instruction.fused_computation();
  const bool is_bare_call = instruction.opcode() == Opcode::kCall && IsInlineableCall(instruction) &&
                            instruction.attributes().Find(AttributeKey::kFrontendAttributes) == nullptr;
  return is_bare_call ? instruction.to_apply() : ComputationId();
}

class FunctionMerger {
 public:
  explicit FunctionMerger(Module& module) : module_(module), forms_(module.computation_id_count()), writer_(module) {}

  void Run() {
    for (const ComputationId id : module_.computations()) {
      if (id != module_.entry()) FindForm(id);
    }
    bool changed = false;
    for (const ComputationId id : module_.computations()) changed |= RedirectCalls(id);
    if (changed) module_.RemoveUnreachableComputations();
  }

 private:
  struct Form {
    size_t number = 0;                 // The same for computations that are equal but for their parameters' order.
    std::vector<uint32_t> parameters;  // Their numbers, in the order of the walk.
  };

  InstructionId PredecessorInWalk(const Instruction& instruction, ComputationId callee, size_t at) const {
    const bool is_reordered = callee && at < instruction.operands().size();
    return instruction.predecessors()[is_reordered ? forms_[callee].parameters[at] : at];
  }

  void FindForm(ComputationId id) {
    const Computation& computation = module_[id];
    key_.clear();
    positions_.assign(computation.size());
    position_count_ = 0;
    Walk(id, computation.root);
    key_.push_back(kEnd);
    for (const InstructionId each : computation.ids()) Walk(id, each);  // Side effects and dead code.
    key_.push_back(kEnd);
    AppendAttributes(computation.attributes, {});
    forms_[id].number = numbers_.try_emplace(key_, numbers_.size()).first->second;
  }

  void Walk(ComputationId id, InstructionId start) {
    struct Visit {
      InstructionId id;
      ComputationId callee;
      size_t next = 0;
    };
    if (positions_[start]) return;
    const Computation& computation = module_[id];
    std::vector<Visit> stack = {{start, CalleeTakingAnyOrder(computation[start])}};
    while (!stack.empty()) {
      Visit& visit = stack.back();
      const Instruction& instruction = computation[visit.id];
      if (visit.next < instruction.predecessors().size()) {
        const InstructionId next = PredecessorInWalk(instruction, visit.callee, visit.next++);
        if (!positions_[next]) stack.push_back({next, CalleeTakingAnyOrder(computation[next])});
        continue;
      }
      positions_[visit.id] = InstructionId(position_count_++);
      if (instruction.opcode() == Opcode::kParameter) forms_[id].parameters.push_back(instruction.parameter_number());
      AppendInstruction(instruction, visit.callee);
      stack.pop_back();
    }
  }

  void AppendInstruction(const Instruction& instruction, ComputationId callee) {
    key_.insert(key_.end(),
                {static_cast<uint64_t>(instruction.opcode()), static_cast<uint64_t>(instruction.wrapped_opcode()),
                 std::bit_cast<uintptr_t>(&instruction.shape()), instruction.operands().size()});
    for (size_t at = 0; at < instruction.predecessors().size(); ++at)
      key_.push_back(positions_[PredecessorInWalk(instruction, callee, at)].index());
    key_.push_back(kEnd);
    // Its value is unknown, so it equals only the copies that inlining made of it.
    if (instruction.opcode() == Opcode::kConstant && instruction.is_elided_constant())
      key_.push_back(std::bit_cast<uintptr_t>(instruction.literal().data()));
    AppendAttributes(instruction.attributes(), callee);
  }

  void AppendAttributes(Attributes attributes, ComputationId takes_any_order) {
    for (const Attribute& each : attributes) {
      if (IsDebugInfo(each.key())) continue;
      key_.push_back(static_cast<uint64_t>(each.key()));
      if (Syntax(each.key()) != AttributeSyntax::kCallees) {
        key_.push_back(texts_.try_emplace(each.text(), texts_.size()).first->second);
        continue;
      }
      key_.push_back(each.values().size());
      for (const int64_t callee : each.values()) {
        const Form& form = forms_[ComputationId(static_cast<size_t>(callee))];
        key_.push_back(form.number);
        if (!takes_any_order) key_.insert(key_.end(), form.parameters.begin(), form.parameters.end());
      }
    }
    key_.push_back(kEnd);
  }

  // The function that a call should have in place of its own, or none.
  ComputationId Substitute(const Instruction& call) {
    if (call.opcode() != Opcode::kCall || !IsInlineableCall(call) || IsManualComputationCall(module_, call)) return {};
    const Form& own = forms_[call.to_apply()];
    const ComputationId first = first_functions_.try_emplace(own.number, call.to_apply()).first->second;
    const bool fits = CalleeTakingAnyOrder(call) || forms_[first].parameters == own.parameters;
    return first != call.to_apply() && fits ? first : ComputationId();
  }

  bool RedirectCalls(ComputationId id) {
    const Computation& computation = module_[id];
    if (std::ranges::none_of(computation.instructions, [&](const Instruction& each) { return bool{Substitute(each)}; }))
      return false;
    for (Instruction each : computation.instructions) {
      std::vector<InstructionId> operands(each.operands().begin(), each.operands().end());
      if (const ComputationId callee = Substitute(each)) {
        for (size_t at = 0; at < operands.size(); ++at)
          operands[forms_[callee].parameters[at]] = each.operand(forms_[each.to_apply()].parameters[at]);
        each.set_attributes(WithCallee(each.attributes(), AttributeKey::kToApply, callee, module_.arena()));
      }
      writer_.Add(each, operands, each.control_predecessors());
    }
    module_.Replace(id, writer_.Finish(computation.name, computation.root, computation.attributes));
    return true;
  }

  static constexpr uint64_t kEnd = ~uint64_t{0};  // Of a list in the key.

  Module& module_;
  IdVector<ComputationId, Form> forms_;
  ComputationWriter writer_;
  absl::flat_hash_map<std::vector<uint64_t>, size_t> numbers_;
  absl::flat_hash_map<std::string_view, size_t> texts_;
  absl::flat_hash_map<size_t, ComputationId> first_functions_;
  std::vector<uint64_t> key_;
  IdVector<InstructionId, InstructionId> positions_;
  size_t position_count_ = 0;
};

}  // namespace

void MergeEqualFunctions(Module& module) { FunctionMerger(module).Run(); }

}  // namespace hlofuse
