// Passes that rewrite a verified module in place, and leave it verified. Each has a file in passes/.
#pragma once

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Removes the instructions that no result, side effect or control edge needs, and the computations that nothing calls.
// Parameters stay.
void EliminateDeadCode(Module& module);

// Merges instructions that compute the same value in the same layout. The first keeps its name and its metadata.
void EliminateCommonSubexpressions(Module& module);

// Rewrites each concatenate of more than kMaxConcatenateOperands operands as a tree of narrower ones, since a kernel
// can take only so many arguments.
inline constexpr size_t kMaxConcatenateOperands = 128;  // XLA parity.
void SplitWideConcatenates(Module& module);

}  // namespace hlofuse
