#include "hlofuse/hlo/passes/transposes.h"

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/rewriter.h"

namespace hlofuse {

void CancelTransposes(Module& module) {
  const auto is_plain_transpose = [](InstructionView each) {
    return each->opcode() == Opcode::kTranspose && HasPlainShapes(each) && each->control_predecessors().empty();
  };
  // The first may be an element of a tuple that was put together around it.
  const auto first_of_two = [&](InstructionView second) {
    const InstructionView operand = second.operand(0);
    const bool unpacks =
        operand->opcode() == Opcode::kGetTupleElement && operand.operand(0)->opcode() == Opcode::kTuple;
    return unpacks ? operand.operand(0).operand(operand->tuple_index()) : operand;
  };
  bool changed = false;
  RewriteInstructions(
      module, [&](InstructionView each) { return is_plain_transpose(each) && is_plain_transpose(first_of_two(each)); },
      [&](InstructionView second, Rewriter& out) {
        InstructionId first = out.operands().front();
        if (out[first].opcode() == Opcode::kGetTupleElement && out[out[first].operand(0)].opcode() == Opcode::kTuple)
          first = out.Element(out[first].operand(0), out[first].tuple_index());
        // It may have cancelled with the one before it.
        if (out[first].opcode() != Opcode::kTranspose) return out.Keep(second->shape(), out.operands());
        changed = true;
        DimensionList both;
        for (const int64_t each : second->dimensions())
          both.push_back(out[first].dimensions()[static_cast<size_t>(each)]);
        return out.Transpose(out[first].operand(0), both);
      });
  if (changed) EliminateDeadCode(module);
}

}  // namespace hlofuse
