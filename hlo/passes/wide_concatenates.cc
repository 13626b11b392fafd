#include <algorithm>
#include <span>
#include <vector>

#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/passes.h"

namespace hlofuse {
namespace {

bool IsWideConcatenate(const Computation& computation, const Instruction& instruction) {
  const auto is_static = [&](InstructionId id) { return computation[id].shape().dynamic_dimensions == 0; };
  return instruction.opcode() == Opcode::kConcatenate && instruction.operands().size() > kMaxConcatenateOperands &&
         instruction.shape().dynamic_dimensions == 0 && std::ranges::all_of(instruction.operands(), is_static) &&
 instruction.control_predecessors().empty();
}

InstructionId AddPart(ComputationWriter& writer, Instruction part, std::span<const InstructionId> operands) {
  if (operands.size() == 1) return operands.front();
  const Shape& whole = part.shape();
  const auto axis = static_cast<size_t>(part.dimensions().front());
  DimensionList sizes(whole.dimensions.begin(), whole.dimensions.end());
  sizes[axis] = 0;
  for (const InstructionId each : operands) sizes[axis] += writer[each].shape().dimensions[axis];
  // A part of a valid shape is valid.
  part.set_shape(**writer.module().ArrayShape({whole.type, sizes, whole.minor_to_major, 0, whole.layout_details}));
  part.set_name(writer.module().FreshName(part.name()));
  return writer.Add(part, operands);
}

InstructionId AddTree(ComputationWriter& writer, const Instruction& concatenate, std::vector<InstructionId> level) {
  while (level.size() > kMaxConcatenateOperands) {
    std::vector<InstructionId> parts;
    for (size_t at = 0; at < level.size(); at += kMaxConcatenateOperands) {
      parts.push_back(AddPart(writer, concatenate, std::span(level).subspan(at, std::min(kMaxConcatenateOperands, level.size() - at))));
    }
    level = std::move(parts);
  }
  return writer.Add(concatenate, level);
}

}  // namespace

void SplitWideConcatenates(Module& module) {
  ComputationWriter writer(module);
  for (const ComputationId id : module.computations()) {
    const Computation& computation = module[id];
    const auto is_wide = [&](const Instruction& each) { return IsWideConcatenate(computation, each); };
    if (std::ranges::none_of(computation.instructions, is_wide)) continue;
    IdVector<InstructionId, InstructionId> new_ids(computation.size());
    for (const InstructionId each : computation.ids()) {
      const Instruction& instruction = computation[each];
      if (!is_wide(instruction)) {
        new_ids[each] = writer.AddMapped(instruction, new_ids);
        continue;
      }
      std::vector<InstructionId> operands;
      for (const InstructionId operand : instruction.operands()) operands.push_back(new_ids[operand]);
      new_ids[each] = AddTree(writer, instruction, std::move(operands));
    }
    module.Replace(id, writer.Finish(computation.name, new_ids[computation.root], computation.attributes));
  }
}

}  // namespace hlofuse
