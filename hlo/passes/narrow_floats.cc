#include "hlofuse/hlo/passes/narrow_floats.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/passes/rewriter.h"
#include "hlofuse/hlo/text/attribute_text.h"

namespace hlofuse {
namespace {

bool IsFloat8OrLess(ElementType type) { return IsFloating(type) && BitWidth(type) <= 8; }

// Whether the op's result depends on how its floats are encoded, and not only on their values.
bool DependsOnFormat(Opcode opcode) {
  return opcode == Opcode::kBitcastConvert || opcode == Opcode::kConvert || opcode == Opcode::kStochasticConvert ||
         opcode == Opcode::kMap;
}

bool IsReduction(Opcode opcode) { return opcode == Opcode::kReduce || opcode == Opcode::kReduceWindow; }

// A reduction counts whatever its combiner does, since XLA's reduction emitter aborts on these types.
bool IsFloat8Arithmetic(const Computation& computation, const Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  const bool computes = Category(opcode) == OpCategory::kElementwise && !DependsOnFormat(opcode) &&
                        opcode != Opcode::kCopy && opcode != Opcode::kSelect && opcode != Opcode::kCompare &&
                        opcode != Opcode::kIsFinite;
  if (!computes && !IsReduction(opcode)) return false;
  return IsFloat8OrLess(instruction.shape().type) ||
         std::ranges::any_of(instruction.operands(),
                             [&](InstructionId each) { return IsFloat8OrLess(computation[each].shape().type); });
}

bool DoesFloat8Arithmetic(const Computation& computation) {
  return std::ranges::any_of(computation.instructions,
                             [&](const Instruction& each) { return IsFloat8Arithmetic(computation, each); });
}

const Shape& Widened(const Shape& shape, Module& module) {
  if (shape.is_tuple()) {
    std::vector<const Shape*> elements;
    for (const Shape* each : shape.elements) elements.push_back(&Widened(*each, module));
    return module.TupleShape(elements);
  }
  if (!IsFloat8OrLess(shape.type)) return shape;
  // An array too large to widen is left as it is.
  return *module.ArrayShape({ElementType::kF32, shape.dimensions, shape.minor_to_major, shape.dynamic_dimensions})
              .value_or(&shape);
}

InstructionId ConvertTo(const Shape& shape, InstructionId value, Rewriter& out) {
  if (&out.ShapeOf(value) == &shape) return value;
  if (!shape.is_tuple()) return out.Add(Opcode::kConvert, shape, {&value, 1});
  std::vector<InstructionId> elements;
  for (const Shape* each : shape.elements)
    elements.push_back(ConvertTo(*each, out.Element(value, elements.size()), out));
  return out.Tuple(elements);
}

InstructionId ComputeWidened(InstructionView instruction, Rewriter& out) {
  std::vector<InstructionId> operands;
  for (size_t at = 0; at < out.operands().size(); ++at) {
    const InstructionId each = out.operands()[at];
    const bool repeats = at > 0 && each == out.operands()[at - 1];
    operands.push_back(repeats ? operands.back() : ConvertTo(Widened(out.ShapeOf(each), out.module()), each, out));
  }
  return ConvertTo(instruction->shape(), out.Keep(Widened(instruction->shape(), out.module()), operands), out);
}

// A copy that takes, holds and returns f32 in place of each narrow float.
ComputationId AddWidenedCombiner(ComputationId id, Module& module) {
  const Computation combiner = module[id];
  ComputationWriter writer(module);
  IdVector<InstructionId, InstructionId> wide(combiner.size());
  for (const InstructionId each : combiner.ids()) {
    Instruction copy = combiner[each];
    copy.set_name(module.FreshName(copy.name()));
    Rewriter out(writer, copy, {}, {});
    const Opcode opcode = copy.opcode();
    const bool changes_type = opcode == Opcode::kParameter || opcode == Opcode::kTuple ||
                              (Category(opcode) == OpCategory::kElementwise && !DependsOnFormat(opcode));
    std::vector<InstructionId> operands;
    for (const InstructionId operand : copy.operands())
      operands.push_back(changes_type ? wide[operand] : ConvertTo(combiner[operand].shape(), wide[operand], out));
    const Shape& shape = Widened(copy.shape(), module);
    wide[each] = ConvertTo(shape, out.Keep(changes_type ? shape : copy.shape(), operands), out);
  }
  return module.Add(writer.Finish(module.FreshName(combiner.name), wide[combiner.root], combiner.attributes));
}

void WidenCombiners(Module& module) {
  absl::flat_hash_map<ComputationId, ComputationId> copies;
  for (const ComputationId id : ComputationsOutsideFusions(module)) {
    const Computation computation = module[id];
    const auto is_wanted = [&](const Instruction& each) {
      return IsReduction(each.opcode()) && IsFloat8Arithmetic(computation, each);
    };
    if (std::ranges::none_of(computation.instructions, is_wanted)) continue;
    EditInstructions(module, id, [&](Instruction& each) {
      if (!is_wanted(each)) return;
      ComputationId& copy = copies[each.to_apply()];
      if (!copy) copy = AddWidenedCombiner(each.to_apply(), module);
      each.set_attributes(WithCallee(each.attributes(), AttributeKey::kToApply, copy, module.arena()));
    });
  }
  module.RemoveUnreachableComputations();
}

}  // namespace

bool HasFloat8Arithmetic(const Module& module) {
  return std::ranges::any_of(ComputationsOutsideFusions(module),
                             [&](ComputationId id) { return DoesFloat8Arithmetic(module[id]); });
}

void WidenFloat8Arithmetic(Module& module) {
  if (!HasFloat8Arithmetic(module)) return;
  WidenCombiners(module);
  const auto is_wanted = [](InstructionView each) { return IsFloat8Arithmetic(each.computation(), *each); };
  RewriteInstructions(module, is_wanted, ComputeWidened);
}

}  // namespace hlofuse
