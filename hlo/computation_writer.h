// Collects instructions and freezes them into a computation. It checks nothing: that is the verifier's job.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

class ComputationWriter {
 public:
  explicit ComputationWriter(Module& module) : module_(&module) {}

  Module& module() const { return *module_; }
  size_t size() const { return instructions_.size(); }
  // The reference holds until the next Add.
  const Instruction& operator[](InstructionId id) const { return instructions_[id.index()]; }
  // What has been written so far, likewise.
  Computation view() const { return {.instructions = instructions_}; }
  void Reserve(size_t instruction_count) { instructions_.reserve(instruction_count); }

  // Adds a copy of `instruction` with these edges in place of its own.
  InstructionId Add(Instruction instruction, std::span<const InstructionId> operands = {},
                    std::span<const InstructionId> control_predecessors = {});
  InstructionId Add(const Instruction& instruction, std::initializer_list<InstructionId> operands) {
    return Add(instruction, std::span(operands));
  }
  // Adds a copy of an instruction of another computation, whose edges `new_ids` translates.
  InstructionId AddMapped(Instruction instruction, const IdVector<InstructionId, InstructionId>& new_ids);

  // Leaves the writer empty, and ready for another computation.
  Computation Finish(std::string_view name, InstructionId root, Attributes attributes = {});

 private:
  InstructionId Append(const Instruction& instruction);

  Module* module_;
  std::vector<Instruction> instructions_;
  std::vector<InstructionId> parameters_;
};

}  // namespace hlofuse
