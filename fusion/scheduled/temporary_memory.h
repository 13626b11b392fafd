// Estimates the temporary memory that XLA's buffer assignment will give a scheduled module.
#pragma once

#include <cstdint>

#include "hlofuse/fusion/scheduled/buffers.h"

namespace hlofuse::scheduled {

struct MemoryUse {
  int64_t temporary_bytes = 0;
  int64_t other_bytes = 0;  // Arguments, constants and results.
};

MemoryUse EstimateMemoryUse(const Module& module, const Buffers& buffers);

}  // namespace hlofuse::scheduled
