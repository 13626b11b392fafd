// Estimates the temporary memory that XLA's buffer assignment will give a scheduled module.
#pragma once

#include <cstdint>

#include "hlofuse/fusion/scheduled/buffers.h"

namespace hlofuse::scheduled {

struct MemoryUse {
  int64_t temporary_bytes = 0;
  int64_t other_bytes = 0;            // Arguments, constants and results.
  IdVector<ValueId, Time> ends = {};  // As FindEnds gives them, for where each value was put.
};

enum class Placement : uint8_t { kInAllocation, kInHeap };

// The last time at which each value needs its memory. XLA's own kernels may write a result over an operand that dies
// there, and such an operand is taken to end one step sooner. The heap allows that only where neither is aliased, and
// no tuple or bitcast stands between them.
IdVector<ValueId, Time> FindEnds(const Module& module, const Buffers& buffers, Placement placement);

MemoryUse EstimateMemoryUse(const Module& module, const Buffers& buffers);

}  // namespace hlofuse::scheduled
