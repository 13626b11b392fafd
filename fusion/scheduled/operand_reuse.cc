#include "hlofuse/fusion/scheduled/operand_reuse.h"

#include <algorithm>

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse::scheduled {
namespace {

// Whether each element of the parameter is needed only for the output's element at the same place, and for reductions
// that are outputs themselves.
bool FlowsInStep(InstructionView fusion, size_t position, size_t result) {
  const Computation& body = fusion.body();
  const InstructionView root = fusion.fused_root();
  IdVector<InstructionId, uint8_t> depends(body.size());
  depends[body.parameters[position]] = 1;
  const bool has_tuple = root->opcode() == Opcode::kTuple;
  for (const InstructionId id : body.ids()) {
    const Instruction& op = body[id];
    if (op.opcode() == Opcode::kTuple ||
        std::ranges::none_of(op.operands(), [&](InstructionId each) { return depends[each] != 0; }))
      continue;
    depends[id] = 1;
    const bool keeps_index =
        op.opcode() == Opcode::kBitcast || (IsElementwise(root.sibling(id)) && op.opcode() != Opcode::kCopy);
    const bool is_reduced_output =
        has_tuple && op.opcode() == Opcode::kReduce && std::ranges::count(root->operands(), id) > 0;
    if (!keeps_index && !is_reduced_output) return false;
  }
  if (!has_tuple) return depends[root.id()] != 0;
  const auto is_reached = [&](InstructionId each) {
    return depends[each] != 0 && body[each].opcode() != Opcode::kReduce;
  };
  return is_reached(root->operand(result)) && std::ranges::count_if(root->operands(), is_reached) == 1;
}

}  // namespace

bool CanReuseOperand(InstructionView instruction, size_t position, size_t result) {
  const Shape& whole = instruction->shape();
  if (!std::ranges::all_of(whole.elements, &Shape::is_array)) return false;
  const Shape& written = whole.is_tuple() ? *whole.elements[result] : whole;
  const Shape& read = instruction.operand_shape(position);
  if (!read.is_array() || read.element_count != written.element_count || read.stored_bits != written.stored_bits)
    return false;
  const Opcode opcode = (instruction.is_fusion() ? instruction.fused_root() : instruction)->opcode();
  if (opcode == Opcode::kSort) return position == result;
  if (instruction.is_fusion())
    return (IsPlainFusion(*instruction) || FusionBackendKind(*instruction) == "__triton") &&
           FlowsInStep(instruction, position, result);
  if (opcode == Opcode::kAllReduce || opcode == Opcode::kCollectiveBroadcast) return position == result;
  return Category(opcode) == OpCategory::kElementwise &&
         std::ranges::equal(read.minor_to_major, written.minor_to_major);
}

}  // namespace hlofuse::scheduled
