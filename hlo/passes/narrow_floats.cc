#include "hlofuse/hlo/passes/narrow_floats.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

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

bool IsFloat8Arithmetic(const Computation& computation, const Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  if (Category(opcode) != OpCategory::kElementwise || DependsOnFormat(opcode) || opcode == Opcode::kCopy ||
      opcode == Opcode::kSelect || opcode == Opcode::kCompare || opcode == Opcode::kIsFinite) {
    return false;
  }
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

bool IsReduction(const Instruction& instruction) {
  return instruction.opcode() == Opcode::kReduce || instruction.opcode() == Opcode::kReduceWindow;
}

// None unless the combiner needs it, and a change of its types is all that it takes.
ComputationId AddWidenedCombiner(ComputationId id, Module& module) {
  Computation combiner = module[id];
  const auto can_change_type = [](const Instruction& each) {
    return each.opcode() == Opcode::kParameter || each.opcode() == Opcode::kTuple ||
           (Category(each.opcode()) == OpCategory::kElementwise && !DependsOnFormat(each.opcode()));
  };
  if (!DoesFloat8Arithmetic(combiner) || !std::ranges::all_of(combiner.instructions, can_change_type)) return {};
  combiner.name = module.FreshName(combiner.name);
  const ComputationId copy = module.Add(combiner);
  EditInstructions(module, copy, [&](Instruction& each) {
    each.set_name(module.FreshName(each.name()));
    each.set_shape(Widened(each.shape(), module));
  });
  return copy;
}

// Returns the new combiners. A sum that rounded to eight bits at each step would soon stop growing.
absl::flat_hash_set<ComputationId> WidenCombiners(Module& module) {
  absl::flat_hash_map<ComputationId, ComputationId> copies;
  absl::flat_hash_set<ComputationId> widened;
  for (const ComputationId id : ComputationsOutsideFusions(module)) {
    if (std::ranges::none_of(module[id].instructions, IsReduction)) continue;
    EditInstructions(module, id, [&](Instruction& each) {
      if (!IsReduction(each)) return;
      const auto [copy, is_new] = copies.try_emplace(each.to_apply());
      if (is_new) copy->second = AddWidenedCombiner(each.to_apply(), module);
      if (!copy->second) return;
      widened.insert(copy->second);
      each.set_attributes(WithCallee(each.attributes(), AttributeKey::kToApply, copy->second, module.arena()));
    });
  }
  module.RemoveUnreachableComputations();
  return widened;
}

}  // namespace

bool HasFloat8Arithmetic(const Module& module) {
  return std::ranges::any_of(ComputationsOutsideFusions(module),
                             [&](ComputationId id) { return DoesFloat8Arithmetic(module[id]); });
}

void WidenFloat8Arithmetic(Module& module) {
  if (!HasFloat8Arithmetic(module)) return;
  const absl::flat_hash_set<ComputationId> combiners = WidenCombiners(module);
  const auto is_wanted = [&](InstructionView each) {
    return IsReduction(*each) ? combiners.contains(each->to_apply()) : IsFloat8Arithmetic(each.computation(), *each);
  };
  RewriteInstructions(module, is_wanted, ComputeWidened);
}

}  // namespace hlofuse
