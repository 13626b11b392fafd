#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/rewriter.h"

namespace hlofuse {

void TurnReshapesIntoBitcasts(Module& module) {
  RewriteInstructions(
      module,
      [](InstructionView each) {
        return (each->opcode() == Opcode::kReshape || each->opcode() == Opcode::kTranspose) && HasPlainShapes(each) &&
               each->shape().type == each.operand_shape(0).type && each->shape().layout_details == each.operand_shape(0).layout_details &&
               !each->shape().layout_details.starts_with('T');
      },
      [](InstructionView each, Rewriter& out) {
        const InstructionId operand = out.operands().front();
        // A transpose that moves only dimensions of size 1 comes out as a bitcast too.
        return each->opcode() == Opcode::kReshape ? out.Bitcast(operand, each->shape()) : out.Transpose(operand, each->dimensions());
      });
}

}  // namespace hlofuse
