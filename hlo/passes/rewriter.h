// For passes that replace some instructions by several others.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"

#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// Writes the instructions that stand for one old one. They get its metadata, and names made from its name. Results
// are row-major, and an op that would change nothing is left out.
class Rewriter {
 public:
  Rewriter(ComputationWriter& writer, const Instruction& old, std::span<const InstructionId> operands,
           std::span<const InstructionId> control_predecessors)
      : writer_(writer), old_(old), operands_(operands), control_predecessors_(control_predecessors) {}

  Module& module() const { return writer_.module(); }
  // The old instruction's, as they are now.
  std::span<const InstructionId> operands() const { return operands_; }
  const Instruction& operator[](InstructionId id) const { return writer_[id]; }
  const Shape& ShapeOf(InstructionId id) const { return writer_[id].shape(); }
  // What has been written so far. It holds until the next instruction is added.
  Computation written() const { return writer_.view(); }

  // The sizes must be those of a part of some valid shape.
  const Shape& Array(ElementType type, std::span<const int64_t> sizes) const;
  Attribute Typed(AttributeKey key, std::span<const int64_t> values) const;
  Attribute Typed(AttributeKey key, int64_t value) const { return Typed(key, {&value, 1}); }

  // The old instruction itself, with another shape and other operands.
  InstructionId Keep(const Shape& shape, std::span<const InstructionId> operands);
  InstructionId Add(Opcode opcode, const Shape& shape, std::span<const InstructionId> operands,
                    std::vector<Attribute> attributes = {});
  InstructionId Bitcast(InstructionId operand, const Shape& shape);
  // The operand must be row-major.
  InstructionId Reshape(InstructionId operand, std::span<const int64_t> sizes);
  InstructionId Transpose(InstructionId operand, std::span<const int64_t> permutation);
  InstructionId Element(InstructionId tuple, size_t index);
  InstructionId Tuple(std::span<const InstructionId> elements);

 private:
  ComputationWriter& writer_;
  const Instruction& old_;
  std::span<const InstructionId> operands_;
  std::span<const InstructionId> control_predecessors_;
};

// Gives each instruction that `wanted` picks to `rewrite`, which returns the value that takes its place. The bodies
// of fusions are left alone.
void RewriteInstructions(Module& module, absl::FunctionRef<bool(InstructionView)> wanted,
                         absl::FunctionRef<InstructionId(InstructionView, Rewriter&)> rewrite);

// Lets `edit` change a copy of each instruction of one computation, but not its edges.
void EditInstructions(Module& module, ComputationId id, absl::FunctionRef<void(Instruction&)> edit);

// Removes what InlineCalls remembers.
void ForgetCallSites(Module& module);

// Whether the instruction's result and operands are all row-major, of static size, and not empty.
bool HasPlainShapes(InstructionView instruction);

}  // namespace hlofuse
