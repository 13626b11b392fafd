#include "hlofuse/fusion/facts/op_traits.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"

#include "hlofuse/fusion/facts/dot.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/data_movement.h"
#include "hlofuse/hlo/element.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse {
namespace {

constexpr size_t kMaxIntermediateOperands = 3;
constexpr int32_t kHostMemorySpace = 5;  // XLA's number for it.

bool KeepsWidth(InstructionView instruction) {
  return BitWidth(instruction->shape().type) == BitWidth(instruction.operand_shape(0).type);
}

// Fusions can nest, so this keeps a stack of its own.
template <typename Predicate>
bool AnyFusedInstruction(InstructionView fusion, Predicate holds) {
  absl::InlinedVector<InstructionView, 4> roots = {fusion.fused_root()};
  while (!roots.empty()) {
    const InstructionView root = roots.back();
    roots.pop_back();
    for (const InstructionId id : root.computation().ids()) {
      const InstructionView each = root.sibling(id);
      if (each.is_fusion()) {
        roots.push_back(each.fused_root());
      } else if (holds(each)) {
        return true;
      }
    }
  }
  return false;
}

bool IsElementwiseOp(InstructionView instruction) {
  switch (instruction->opcode()) {
    case Opcode::kConstant:
    case Opcode::kRng:
      return true;
    case Opcode::kBitcastConvert:
      return KeepsWidth(instruction);
    default:
      return Category(instruction->opcode()) == OpCategory::kElementwise;
  }
}

bool MovesData(InstructionView instruction) {
  return instruction->opcode() == Opcode::kCopy ||
         (instruction->opcode() == Opcode::kTranspose &&
          !TransposeIsBitcast(instruction.operand_shape(0), instruction->shape(), instruction->dimensions()));
}

bool DiffersFromCallee(InstructionView op) {
  const Computation& callee = op.module()[op->to_apply()];
  const auto results = ArrayShapes(op->shape());
  if (!std::ranges::equal(results, ArrayShapes(callee.result_shape()), {}, &Shape::type, &Shape::type)) return true;
  for (size_t at = 0; at < callee.parameters.size(); ++at) {
    const ElementType type = callee[callee.parameters[at]].shape().type;
    // A scatter's indices lie between its array and its updates.
    if (type != op.operand_shape(op->opcode() == Opcode::kScatter ? 2 * at : at).type) return true;
    if (op->opcode() != Opcode::kMap && type != results[at % results.size()]->type) return true;
  }
  return false;
}

// HLO lets floats of different widths meet without a convert, until a compiler has added those. No emitter does.
bool MixesPrecisions(InstructionView op) {
  const Opcode opcode = op->opcode();
  if (opcode == Opcode::kConvert || opcode == Opcode::kBitcast || opcode == Opcode::kBitcastConvert) return false;
  if (MayHaveCallees(opcode)) return DiffersFromCallee(op);
  ElementType first = PartType(op->shape().type);
  for (size_t at = 0; at < op->operands().size(); ++at) {
    const ElementType type = PartType(op.operand_shape(at).type);
    if (type == first || !IsFloating(type)) continue;
    if (IsFloating(first)) return true;
    first = type;
  }
  return false;
}

// No atomic instruction takes 128 bits, but a sum can be made a half at a time.
bool CanUpdateAtomically(InstructionView scatter) {
  const Computation& callee = scatter.module()[scatter->to_apply()];
  const bool adds = callee.size() == 3 && callee[callee.root].opcode() == Opcode::kAdd;
  return BitWidth(scatter->shape().type) <= 64 || adds || OverwritesTarget(scatter) || HasUniqueIndices(*scatter);
}

}  // namespace

bool IsElementwise(InstructionView instruction) {
  if (!instruction.is_fusion()) return IsElementwiseOp(instruction);
  return !AnyFusedInstruction(
      instruction, [](InstructionView each) { return each->opcode() != Opcode::kParameter && !IsElementwiseOp(each); });
}

bool IsIntermediate(InstructionView instruction) {
  if (instruction->operands().empty() || instruction->operands().size() > kMaxIntermediateOperands) return false;
  switch (instruction->opcode()) {
    case Opcode::kCopy:
      return &instruction.operand_shape(0) == &instruction->shape();
    case Opcode::kBitcast:
      return true;
    case Opcode::kReshape:
      return ReshapeIsBitcast(instruction.operand_shape(0), instruction->shape());
    case Opcode::kTranspose:
      return !MovesData(instruction);
    default:
      return IsElementwise(instruction);
  }
}

bool IsWidthPreservingBitcast(InstructionView instruction) {
  return instruction->opcode() == Opcode::kBitcast && KeepsWidth(instruction);
}

bool IsPhysicallyTransposing(InstructionView instruction) {
  return instruction.is_fusion() ? AnyFusedInstruction(instruction, MovesData) : MovesData(instruction);
}

bool IsPlainArray(const Shape& shape) {
  return shape.is_array() && shape.dynamic_dimensions == 0 && shape.memory_space != kHostMemorySpace &&
         HoldsElement(shape.stored_bits, shape.type);
}

bool KeepsOperandLayouts(InstructionView fusion) {
  const Computation& body = fusion.body();
  return std::ranges::all_of(body.parameters, [&](InstructionId each) {
    return std::ranges::equal(body[each].shape().minor_to_major,
                              fusion.operand_shape(body[each].parameter_number()).minor_to_major);
  });
}

bool IsEmittable(InstructionView instruction) {
  const Opcode opcode = instruction->opcode();
  if (Category(opcode) != OpCategory::kElementwise && Category(opcode) != OpCategory::kIndexing &&
      opcode != Opcode::kConstant) {
    return false;
  }
  const Shape& shape = instruction->shape();
  const bool is_variadic = shape.is_tuple() && (opcode == Opcode::kReduce || opcode == Opcode::kReduceWindow);
  if (!IsPlainArray(is_variadic ? shape.first_array() : shape)) return false;
  const Computation& computation = instruction.computation();
  bool has_one_type = !MayHaveCallees(opcode);
  for (const InstructionId each : instruction->operands()) {
    const Shape& operand = computation[each].shape();
    if (&operand == &shape && !is_variadic) continue;
    if (!IsPlainArray(operand)) return false;
    has_one_type &= operand.type == shape.type;
  }
  if (!has_one_type && MixesPrecisions(instruction)) return false;
  switch (opcode) {
    case Opcode::kStochasticConvert:
      return false;
    case Opcode::kComplex:
      return BitWidth(instruction.operand_shape(0).type) >= 32;
    case Opcode::kClamp:
    case Opcode::kErf:
    case Opcode::kMaximum:
    case Opcode::kMinimum:
    case Opcode::kRemainder:
      return !IsComplex(shape.type);
    case Opcode::kCompare:
      return !IsComplex(instruction.operand_shape(0).type) ||
             instruction->comparison_direction() <= ComparisonDirection::kNe;
    case Opcode::kBitcast:
      return KeepsWidth(instruction) && shape.element_count == instruction.operand_shape(0).element_count;
    case Opcode::kBitcastConvert:
      return KeepsWidth(instruction);
    case Opcode::kDynamicSlice:
    case Opcode::kDynamicUpdateSlice:  // The old form, with one vector of indices, has no emitter.
      return shape.rank() == 0 || instruction.operand_shape(instruction->operands().size() - 1).rank() == 0;
    case Opcode::kGather:
      return HasSimpleWindows(instruction);
    case Opcode::kScatter:
      return HasSimpleWindows(instruction) && 128 % BitWidth(shape.type) == 0 && CanUpdateAtomically(instruction);
    default:
      return true;
  }
}

bool IsNativelyEmittable(InstructionView instruction) {
  const Opcode opcode = instruction->opcode();
  if (opcode == Opcode::kConstant && instruction->is_elided_constant()) return false;
  if (IsEmittable(instruction)) return true;
  if (opcode == Opcode::kDot) return IsSmallDot(instruction);
  if (opcode != Opcode::kBitcast && opcode != Opcode::kBitcastConvert) return false;
  const Shape& from = instruction.operand_shape(0);
  const Shape& to = instruction->shape();
  if (!IsPlainArray(from) || !IsPlainArray(to)) return false;
  // A GPU's memory has no tiles, so a bitcast that relies on them means nothing there.
  const auto is_tiled = [](const Shape& shape) { return shape.layout_details.find("T(") != std::string_view::npos; };
  return opcode == Opcode::kBitcastConvert ||
         (!is_tiled(from) && !is_tiled(to) &&
          from.element_count * from.stored_bits == to.element_count * to.stored_bits);
}

bool OverwritesTarget(InstructionView scatter) {
  const Computation& callee = scatter.module()[scatter->to_apply()];
  return callee.root == callee.parameters.back();
}

bool HandsOnUnchanged(InstructionView loop, size_t index) {
  const Computation& body = loop.module()[loop->attributes().Callee(AttributeKey::kBody)];
  if (body[body.root].opcode() != Opcode::kTuple) return body[body.root].opcode() == Opcode::kParameter;
  const Instruction& element = body[body[body.root].operand(index)];
  return element.opcode() == Opcode::kGetTupleElement && element.tuple_index() == index &&
         body[element.operand(0)].opcode() == Opcode::kParameter;
}

size_t UserCount(InstructionView used) {
  return static_cast<size_t>(std::ranges::count_if(used.computation().instructions, [&](const Instruction& each) {
    return std::ranges::count(each.operands(), used.id()) > 0;
  }));
}

InstructionView BehindBitcasts(InstructionView instruction) {
  while (instruction->opcode() == Opcode::kBitcast) instruction = instruction.operand(0);
  return instruction;
}

}  // namespace hlofuse
