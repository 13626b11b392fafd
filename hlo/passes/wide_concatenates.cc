#include <algorithm>
#include <span>
#include <vector>

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/rewriter.h"

namespace hlofuse {
namespace {

bool IsWideConcatenate(InstructionView instruction) {
  return instruction->opcode() == Opcode::kConcatenate && instruction->operands().size() > kMaxConcatenateOperands &&
         std::ranges::all_of(instruction->operands(), [&](InstructionId id) {
           return instruction.sibling(id)->shape().dynamic_dimensions == 0;
         });
}

InstructionId AddPart(const Instruction& whole, std::span<const InstructionId> operands, Rewriter& out) {
  if (operands.size() == 1) return operands.front();
  const Shape& shape = whole.shape();
  const auto axis = static_cast<size_t>(whole.dimensions().front());
  DimensionList sizes(out.ShapeOf(operands.front()).dimensions.begin(), out.ShapeOf(operands.front()).dimensions.end());
  for (const InstructionId each : operands.subspan(1)) sizes[axis] += out.ShapeOf(each).dimensions[axis];
  const Shape& part = **out.module().ArrayShape({shape.type, sizes, shape.minor_to_major, 0, shape.layout_details});
  return out.Add(Opcode::kConcatenate, part, operands, {*whole.attributes().Find(AttributeKey::kDimensions)});
}

InstructionId AddTree(InstructionView concatenate, Rewriter& out) {
  std::vector<InstructionId> level(out.operands().begin(), out.operands().end());
  while (level.size() > kMaxConcatenateOperands) {
    std::vector<InstructionId> parts;
    for (size_t at = 0; at < level.size(); at += kMaxConcatenateOperands) {
      parts.push_back(AddPart(*concatenate,
                              std::span(level).subspan(at, std::min(kMaxConcatenateOperands, level.size() - at)), out));
    }
    level = std::move(parts);
  }
  return out.Keep(concatenate->shape(), level);
}

}  // namespace

void SplitWideConcatenates(Module& module) {
  // This runs on every module, and few have such a concatenate, so they are first looked for in a tight loop.
  const auto has_many_operands = [](const Instruction& each) {
    return each.operands().size() > kMaxConcatenateOperands && each.opcode() == Opcode::kConcatenate;
  };
  if (std::ranges::any_of(module.computations(), [&](ComputationId id) {
        return std::ranges::any_of(module[id].instructions, has_many_operands);
      })) {
    RewriteInstructions(module, IsWideConcatenate, AddTree);
  }
}

}  // namespace hlofuse
