#include "hlofuse/hlo/data_movement.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/rewriter.h"

namespace hlofuse {
namespace {

bool OnlyRenames(InstructionView instruction) {
  const Opcode opcode = instruction->opcode();
  if ((opcode != Opcode::kReshape && opcode != Opcode::kTranspose) || !HasPlainShapes(instruction)) return false;
  const Shape& from = instruction.operand_shape(0);
  const Shape& to = instruction->shape();
  return from.type == to.type && from.layout_details == to.layout_details && !to.layout_details.starts_with('T') &&
         (opcode == Opcode::kReshape || MovesOnlyUnitDimensions(from, instruction->dimensions()));
}

}  // namespace

void TurnReshapesIntoBitcasts(Module& module) {
  RewriteInstructions(module, OnlyRenames, [](InstructionView each, Rewriter& out) {
    return out.Bitcast(out.operands().front(), each->shape());
  });
}

}  // namespace hlofuse
