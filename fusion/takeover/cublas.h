// Writes what a call of cuBLAS computes as plain ops.
#pragma once

#include <cstdint>
#include <span>

#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse::takeover {

enum class Epilogues : uint8_t {
  kNone,    // A fused module holds only the ops that it was given, or the dot that a call stands for.
  kSimple,  // A scale, an addend, a bias and a ReLU.
};

// Whether it is such a call, of a product that is small by its sizes.
bool IsSmallCublasCall(InstructionView call);

// Returns the product, without the workspace. None if the call does what cannot be written so.
InstructionId ExpandCublasCall(InstructionView call, std::span<const InstructionId> operands, Epilogues epilogues,
                               ComputationWriter& writer);

}  // namespace hlofuse::takeover
