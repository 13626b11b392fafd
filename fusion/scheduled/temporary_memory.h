// Estimates the temporary memory that XLA's buffer assignment will give a scheduled module.
#pragma once

#include <cstdint>
#include <vector>

#include "hlofuse/fusion/scheduled/buffers.h"

namespace hlofuse::scheduled {

struct MemoryUse {
  // By time. It leaves out what fits into the memory of a result while that is not in use.
  std::vector<int64_t> temporary_bytes;
  int64_t peak_temporary_bytes = 0;
  int64_t other_bytes = 0;  // Arguments, constants and results.
};

MemoryUse EstimateMemoryUse(const Module& module, const Buffers& buffers);

}  // namespace hlofuse::scheduled
