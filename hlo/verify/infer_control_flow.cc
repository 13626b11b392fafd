// The ops that pass their operands to another computation: call, fusion, while and conditional.
#include <vector>

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verify/infer.h"

namespace hlofuse {
namespace {

// The result of passing `count` operands, from `first` on, to the callee.
Inferred Call(const Operation& op, ComputationId id, size_t first, size_t count) {
  const Computation& callee = op.module[id];
  if (callee.parameters.size() != count) {
    return InvalidInput("it passes ", count, count == 1 ? " operand" : " operands", " to '", callee.name,
                        "', which takes ", callee.parameters.size());
  }
  for (size_t i = 0; i < count; ++i) {
    const Shape& wanted = callee[callee.parameters[i]].shape();
    if (!Compatible(op.operand(first + i), wanted)) {
      return InvalidInput("it passes ", WithoutLayout(op.operand(first + i)), " as parameter ", i, " of '", callee.name,
                          "', which is ", WithoutLayout(wanted));
    }
  }
  return Sketch::Of(callee.result_shape());
}

Inferred InferWhile(const Operation& op) {
  Inferred test = Call(op, op.attributes().Callee(AttributeKey::kCondition), 0, 1);
  if (!test.ok()) return test;
  if (test->whole->type != ElementType::kPred || test->whole->rank() != 0) {
    return InvalidInput("its condition returns ", WithoutLayout(*test->whole), ", not pred[]");
  }
  Inferred next = Call(op, op.attributes().Callee(AttributeKey::kBody), 0, 1);
  if (next.ok() && !Compatible(*next->whole, op.operand(0))) {
    return InvalidInput("its body takes ", WithoutLayout(op.operand(0)), " but returns ", WithoutLayout(*next->whole));
  }
  return next;
}

Inferred InferConditional(const Operation& op) {
  const Attributes attributes = op.attributes();
  std::vector<ComputationId> branches;
  for (const AttributeKey key :
       {AttributeKey::kTrueComputation, AttributeKey::kFalseComputation, AttributeKey::kBranchComputations}) {
    for (const int64_t each : attributes.List(key)) branches.emplace_back(static_cast<size_t>(each));
  }
  if (branches.empty() || op.operands.size() != branches.size() + 1) {
    return InvalidInput("it needs a selector, and an operand for each of its ", branches.size(), " branches");
  }
  const Shape& selector = op.operand(0);
  if (selector.rank() != 0 ||
      (selector.type != ElementType::kS32 && (selector.type != ElementType::kPred || branches.size() != 2))) {
    return InvalidInput("it cannot choose among ", branches.size(), " branches with ", WithoutLayout(selector));
  }
  const Shape& first = op.module[branches.front()].result_shape();
  for (size_t i = 0; i < branches.size(); ++i) {
    Inferred result = Call(op, branches[i], i + 1, 1);
    if (!result.ok()) return result;
    if (!Compatible(*result->whole, first)) {
      return InvalidInput("its branches return ", WithoutLayout(first), " and ", WithoutLayout(*result->whole));
    }
  }
  return Sketch::Of(first);
}

}  // namespace

Inferred InferControlFlow(const Operation& op) {
  if (op.opcode() == Opcode::kWhile) return InferWhile(op);
  if (op.opcode() == Opcode::kConditional) return InferConditional(op);
  const bool is_call = op.opcode() == Opcode::kCall;
  return Call(op, is_call ? op.instruction.to_apply() : op.instruction.fused_computation(), 0, op.operands.size());
}

}  // namespace hlofuse
