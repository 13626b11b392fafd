// Which reduces the reduction emitter takes. Any other is nested: one thread loops over it.
#pragma once

#include <optional>

#include "hlofuse/fusion/device.h"
#include "hlofuse/fusion/tiling.h"
#include "hlofuse/fusion/verdict.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// XLA parity: what one block reduces without atomics.
inline constexpr int64_t kMaxThreadsPerBlock = 1024;
inline constexpr int64_t kRowElementsPerThread = 16;

// Nothing unless the kept or the reduced dimensions are adjacent in memory.
std::optional<ReductionDimensions> NormalizeReduction(const Instruction& reduce, const Shape& input);
inline std::optional<ReductionDimensions> NormalizeReduction(InstructionView reduce) {
  return NormalizeReduction(*reduce, reduce.operand_shape(0));
}

// Whether threads working together beat a thread for each result.
Verdict SuitsWarps(const ReductionDimensions& dimensions, const Device& device);

// The longest row or column that one block reduces.
int64_t LongestReduction(bool is_row, const Device& device);
Verdict FitsOneBlock(const ReductionDimensions& dimensions, const Device& device);

int64_t ReductionSharedMemoryBytes(InstructionView reduce, const ReductionDimensions& dimensions);

}  // namespace hlofuse
