// Copies instructions as the plain ops that a native fusion may hold: without fusions, calls and control edges, and
// with dots for the small calls of cuBLAS.
#pragma once

#include <cstdint>
#include <span>

#include "hlofuse/fusion/takeover/cublas.h"
#include "hlofuse/fusion/verdict.h"

namespace hlofuse::takeover {

// A quick look for what no kernel can hold, before anything is copied.
Verdict CanFlatten(InstructionView instruction);

class Flattener {
 public:
  // What is added belongs to the call that `site` names.
  Flattener(Module& module, Epilogues epilogues, CallSiteId site)
      : writer_(module), epilogues_(epilogues), site_(site) {}

  const Shape& ShapeOf(InstructionId id) const { return writer_[id].shape(); }

  InstructionId AddParameter(const Shape& shape);
  // CanFlatten must allow it. None if a call of cuBLAS cannot be written as ops.
  InstructionId Add(InstructionView instruction, std::span<const InstructionId> operands);
  InstructionId AddElement(InstructionId tuple, size_t index);
  // A tuple, or else the only one.
  InstructionId AddResults(std::span<const InstructionId> results);
  // Adds the computation to the module.
  ComputationId Finish(std::string_view stem, InstructionId root);

 private:
  InstructionId Append(Instruction instruction, std::span<const InstructionId> operands);
  InstructionId AddTuple(std::span<const InstructionId> elements);
  InstructionId Inline(ComputationId id, std::span<const InstructionId> arguments);
  InstructionId AddLoop(InstructionView loop, std::span<const InstructionId> operands);
  InstructionId AddCublasCall(InstructionView call, std::span<const InstructionId> operands);

  ComputationWriter writer_;
  Epilogues epilogues_;
  CallSiteId site_;
  size_t parameter_count_ = 0;
};

}  // namespace hlofuse::takeover
