#include "hlofuse/hlo/computation_writer.h"

#include <algorithm>
#include <memory>

namespace hlofuse {

InstructionId ComputationWriter::Add(Instruction instruction, std::span<const InstructionId> operands,
                                     std::span<const InstructionId> control_predecessors) {
  const size_t count = operands.size() + control_predecessors.size();
  auto* const edges = module_->arena().Allocate<InstructionId>(count);
  std::uninitialized_copy(control_predecessors.begin(), control_predecessors.end(),
                          std::uninitialized_copy(operands.begin(), operands.end(), edges));
  instruction.edges_ = edges;
  instruction.operand_count_ = static_cast<uint32_t>(operands.size());
  instruction.edge_count_ = static_cast<uint32_t>(count);
  return Append(instruction);
}

InstructionId ComputationWriter::AddMapped(Instruction instruction,
                                           const IdVector<InstructionId, InstructionId>& new_ids) {
  auto* const edges = module_->arena().Allocate<InstructionId>(instruction.edge_count_);
  for (uint32_t i = 0; i < instruction.edge_count_; ++i) std::construct_at(edges + i, new_ids[instruction.edges_[i]]);
  instruction.edges_ = edges;
  return Append(instruction);
}

InstructionId ComputationWriter::Append(const Instruction& instruction) {
  const InstructionId id(instructions_.size());
  instructions_.push_back(instruction);
  if (instruction.opcode() == Opcode::kParameter) parameters_.push_back(id);
  return id;
}

Computation ComputationWriter::Finish(std::string_view name, InstructionId root, Attributes attributes) {
  std::ranges::sort(parameters_, {}, [&](InstructionId id) { return std::pair((*this)[id].parameter_number(), id); });
  const Computation computation{.name = name,
                                .instructions = module_->arena().Copy<Instruction>(instructions_),
                                .parameters = module_->arena().Copy<InstructionId>(parameters_),
                                .root = root,
                                .attributes = attributes};
  instructions_.clear();
  parameters_.clear();
  return computation;
}

}  // namespace hlofuse
