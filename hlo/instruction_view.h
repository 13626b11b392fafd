// An instruction together with its module, so that its operands and its body can be followed.
#pragma once

#include <cstddef>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Valid until the module changes.
class InstructionView {
 public:
  InstructionView(const Module& module, InstructionRef ref) : module_(&module), instruction_(&module[ref]), ref_(ref) {}

  const Instruction& operator*() const { return *instruction_; }
  const Instruction* operator->() const { return instruction_; }
  friend bool operator==(InstructionView a, InstructionView b) { return a.ref_ == b.ref_; }

  const Module& module() const { return *module_; }
  const Computation& computation() const { return (*module_)[ref_.computation]; }
  InstructionRef ref() const { return ref_; }
  InstructionId id() const { return ref_.instruction; }

  // Another instruction of the same computation.
  InstructionView sibling(InstructionId id) const { return {*module_, {ref_.computation, id}}; }
  InstructionView operand(size_t position) const { return sibling(instruction_->operand(position)); }
  const Shape& operand_shape(size_t position) const { return computation().operand_shape(*instruction_, position); }

  bool is_fusion() const { return instruction_->opcode() == Opcode::kFusion; }
  // These two are for fusions only.
  const Computation& body() const { return (*module_)[instruction_->fused_computation()]; }
  InstructionView fused_root() const { return {*module_, {instruction_->fused_computation(), body().root}}; }

 private:
  const Module* module_;
  const Instruction* instruction_;
  InstructionRef ref_;
};

}  // namespace hlofuse
