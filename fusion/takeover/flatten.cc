#include "hlofuse/fusion/takeover/flatten.h"

#include <algorithm>
#include <array>
#include <vector>

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/text/attribute_text.h"

namespace hlofuse::takeover {
namespace {

constexpr int kMaxFlattenedDepth = 8;

Verdict CheckOps(InstructionView instruction, int depth, int64_t& count) {
  using enum Opcode;
  const Opcode opcode = instruction->opcode();
  if (++count > kMaxCodeSize) return FitsCodeSize(static_cast<double>(count));
  if (RunsOnOwnStream(*instruction)) return Refuse(Reason::kNotFusible);
  if (opcode == kParameter || opcode == kTuple || opcode == kGetTupleElement || opcode == kSort) return Allow();
  if (opcode != kWhile && opcode != kFusion && !(opcode == kCall && IsInlineableCall(*instruction))) {
    if (IsNativelyEmittable(instruction) || IsSmallCublasCall(instruction)) return Allow();
    const OpCategory category = Category(opcode);
    return Refuse(category == OpCategory::kElementwise || category == OpCategory::kIndexing ||
                          category == OpCategory::kPlumbing
                      ? Reason::kNoEmitter
                  : category == OpCategory::kControl || category == OpCategory::kEffect ? Reason::kNotFusible
                                                                                        : Reason::kLibraryCall);
  }
  Verdict verdict = AllowIf(depth < kMaxFlattenedDepth && (opcode != kFusion || KeepsOperandLayouts(instruction)),
                            Reason::kNoEmitter);
  instruction->ForEachCallee([&](ComputationId callee) {
    for (const InstructionId id : instruction.module()[callee].ids()) {
      if (!verdict) return;
      verdict = CheckOps({instruction.module(), {callee, id}}, depth + 1, count);
    }
  });
  return verdict;
}

}  // namespace

Verdict CanFlatten(InstructionView instruction) {
  int64_t count = 0;
  return CheckOps(instruction, 0, count);
}

InstructionId Flattener::Append(Instruction instruction, std::span<const InstructionId> operands) {
  instruction.set_name(writer_.module().FreshName(instruction.name()));
  instruction.set_call_site(site_);
  return writer_.Add(instruction, operands);
}

InstructionId Flattener::AddParameter(const Shape& shape) {
  Instruction parameter(Opcode::kParameter, shape, "param");
  parameter.set_parameter_number(parameter_count_++);
  return Append(parameter, {});
}

InstructionId Flattener::AddElement(InstructionId tuple, size_t index) {
  if (writer_[tuple].opcode() == Opcode::kTuple) return writer_[tuple].operand(index);
  Arena& arena = writer_.module().arena();
  const Attribute position = MakeAttribute(AttributeKey::kIndex, static_cast<int64_t>(index), arena);
  return Append(
      {Opcode::kGetTupleElement, *ShapeOf(tuple).elements[index], "element", arena.Copy<Attribute>({&position, 1})},
      {&tuple, 1});
}

InstructionId Flattener::AddTuple(std::span<const InstructionId> elements) {
  std::vector<const Shape*> shapes;
  for (const InstructionId each : elements) shapes.push_back(&ShapeOf(each));
  return Append({Opcode::kTuple, writer_.module().TupleShape(shapes), "tuple"}, elements);
}

InstructionId Flattener::AddResults(std::span<const InstructionId> results) {
  return results.size() == 1 ? results.front() : AddTuple(results);
}

ComputationId Flattener::Finish(std::string_view stem, InstructionId root) {
  return writer_.module().Add(writer_.Finish(writer_.module().FreshName(stem), root));
}

InstructionId Flattener::Inline(ComputationId id, std::span<const InstructionId> arguments) {
  const Computation computation = writer_.module()[id];
  IdVector<InstructionId, InstructionId> new_ids(computation.size());
  std::vector<InstructionId> operands;
  for (const InstructionId each : computation.ids()) {
    const Instruction& op = computation[each];
    operands.clear();
    for (const InstructionId operand : op.operands()) operands.push_back(new_ids[operand]);
    new_ids[each] = op.opcode() == Opcode::kParameter ? arguments[op.parameter_number()]
                                                      : Add({writer_.module(), {id, each}}, operands);
    if (!new_ids[each]) return {};
  }
  return new_ids[computation.root];
}

InstructionId Flattener::AddLoop(InstructionView loop, std::span<const InstructionId> operands) {
  Module& module = writer_.module();
  Instruction copy = *loop;
  for (const AttributeKey key : {AttributeKey::kCondition, AttributeKey::kBody}) {
    const ComputationId old = loop->attributes().Callee(key);
    Flattener callee(module, epilogues_, kOutsideCalls);
    const InstructionId state = callee.AddParameter(module[old][module[old].parameters.front()].shape());
    const InstructionId root = callee.Inline(old, {&state, 1});
    if (!root) return {};
    copy.set_attributes(WithCallee(copy.attributes(), key, callee.Finish(module[old].name, root), module.arena()));
  }
  return Append(copy, operands);
}

// Nothing reads a workspace, so any op of its shape will do.
InstructionId Flattener::AddCublasCall(InstructionView call, std::span<const InstructionId> operands) {
  const InstructionId product = ExpandCublasCall(call, operands, epilogues_, writer_);
  if (!product || !call->shape().is_tuple()) return product;
  std::vector<InstructionId> elements = {product};
  for (const Shape* each : call->shape().elements.subspan(1))
    elements.push_back(Append({Opcode::kCustomCall, *each, "workspace"}, {}));
  return AddTuple(elements);
}

InstructionId Flattener::Add(InstructionView instruction, std::span<const InstructionId> operands) {
  switch (instruction->opcode()) {
    case Opcode::kFusion:
      return Inline(instruction->fused_computation(), operands);
    case Opcode::kCall:
      return Inline(instruction->to_apply(), operands);
    case Opcode::kWhile:
      return AddLoop(instruction, operands);
    case Opcode::kCustomCall:
      return AddCublasCall(instruction, operands);
    case Opcode::kGetTupleElement:
      return writer_[operands.front()].opcode() == Opcode::kTuple
                 ? AddElement(operands.front(), instruction->tuple_index())
                 : Append(*instruction, operands);
    default:
      return Append(*instruction, operands);
  }
}

}  // namespace hlofuse::takeover
