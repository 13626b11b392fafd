// Makes a Body from instructions.

#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/native/body.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse::native {
namespace {

constexpr int kMaxInlinedDepth = 16;
constexpr int64_t kMaxInlinedOps = 4 * kMaxCodeSize;

using Leaves = absl::InlinedVector<OpId, 2>;

class BodyReader {
 public:
  BodyReader(OpCosts& costs, Body& body) : costs_(costs), body_(body) {}

  Verdict verdict() const { return verdict_; }
  InstructionRef culprit() const { return culprit_; }

  Leaves AddInputs(InstructionView source) {
    Leaves leaves;
    for (const Shape* each : ArrayShapes(source->shape())) leaves.push_back(body_.AddInput(source, *each));
    return leaves;
  }

  Leaves Add(InstructionView instruction, std::span<const Leaves> operands, int depth) {
    if (++steps_ > kMaxInlinedOps) return Fail(instruction, Refuse(Reason::kCodeTooLarge, steps_, kMaxInlinedOps));
    const Opcode opcode = instruction->opcode();
    if ((opcode == Opcode::kFusion || opcode == Opcode::kCall) && depth < kMaxInlinedDepth)
      return Inline(opcode == Opcode::kCall ? instruction->to_apply() : instruction->fused_computation(), operands,
                    depth + 1);
    Leaves flat;
    for (const Leaves& each : operands) flat.insert(flat.end(), each.begin(), each.end());
    if (opcode == Opcode::kTuple) return flat;
    if (opcode == Opcode::kGetTupleElement) {
      const OpId* first = flat.data() + FirstArrayOfElement(instruction.operand_shape(0), instruction->tuple_index());
      return {first, first + ArrayShapes(instruction->shape()).size()};
    }
    const std::optional<float> flops = costs_.Flops(instruction);
    if (!flops) return Fail(instruction, Refuse(Reason::kNoEmitter));
    Leaves results;
    for (const OpId each : body_.Leaves(body_.Add(instruction, flat, *flops))) results.push_back(each);
    return results;
  }

  Leaves Inline(ComputationId id, std::span<const Leaves> arguments, int depth) {
    const Computation& computation = body_.module()[id];
    IdVector<InstructionId, uint8_t> live(computation.size());
    live[computation.root] = 1;
    for (const InstructionId each : computation.ids() | std::views::reverse) {
      for (const InstructionId operand : computation[each].operands()) live[operand] |= live[each];
    }
    IdVector<InstructionId, Leaves> values(computation.size());
    std::vector<Leaves> operands;
    for (const InstructionId each : computation.ids()) {
      const Instruction& instruction = computation[each];
      if (live[each] == 0) continue;
      operands.clear();
      for (const InstructionId operand : instruction.operands()) operands.push_back(values[operand]);
      values[each] = instruction.opcode() == Opcode::kParameter ? arguments[instruction.parameter_number()]
                                                                : Add({body_.module(), {id, each}}, operands, depth);
      if (!verdict_) return {};
    }
    return values[computation.root];
  }

 private:
  Leaves Fail(InstructionView instruction, Verdict verdict) {
    verdict_ = verdict;
    culprit_ = instruction.ref();
    return {};
  }

  OpCosts& costs_;
  Body& body_;
  Verdict verdict_;
  InstructionRef culprit_;
  int64_t steps_ = 0;
};

}  // namespace

Verdict ReadKernel(InstructionView kernel, OpCosts& costs, Body& body, InstructionRef& culprit) {
  body.Clear();
  BodyReader reader(costs, body);
  absl::flat_hash_map<InstructionId, size_t> first_positions;
  std::vector<Leaves> operands;
  for (const InstructionId each : kernel->operands()) {
    const auto [first, is_new] = first_positions.try_emplace(each, operands.size());
    operands.push_back(is_new ? reader.AddInputs(kernel.sibling(each)) : Leaves(operands[first->second]));
    for (const OpId input : is_new ? Leaves() : operands.back()) body.RepeatArgument(input);
  }
  for (const OpId each : reader.Add(kernel, operands, 0)) body.AddResult(each);
  body.Finish();
  culprit = reader.culprit();
  return reader.verdict();
}

Body ReadCallee(const Module& module, ComputationId callee, OpCosts& costs) {
  Body body(module);
  BodyReader reader(costs, body);
  std::vector<Leaves> arguments;
  for (const InstructionId each : module[callee].parameters)
    arguments.push_back(reader.AddInputs({module, {callee, each}}));
  for (const OpId each : reader.Inline(callee, arguments, 0)) body.AddResult(each);
  assert(reader.verdict());
  return body;
}

}  // namespace hlofuse::native
