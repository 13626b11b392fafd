// The few GPU instructions that kernels use. The host runner stands in for each of them.
#pragma once

#include <cstdint>

#include "hlofuse/emitters/ir/code.h"

namespace hlofuse::emit {

inline constexpr int64_t kWarpSize = 32;

Value* ThreadNumber(Builder& b);
Value* BlockNumber(Builder& b);

// Every thread of the block must come to it.
void Barrier(Builder& b);
// Orders this thread's accesses to global memory, as every other block sees them.
void Fence(Builder& b);
// The value of the thread whose number differs in the bits of `distance`. Every thread of the warp must come to it.
Value* Shuffle(Builder& b, Value* value, int64_t distance);

}  // namespace hlofuse::emit
