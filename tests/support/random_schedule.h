// Seeded modules as XLA schedules them, in which many arrays share their memory.
#pragma once

#include <cstdint>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Square arrays of integers go through stencils, reductions, updates in place, calls, barriers, loops and branches, and
// most arguments are donated. It is fused for XLA's emitters, and has a copy wherever one might be needed.
Module RandomSchedule(uint32_t seed);

// RandomLoop and RandomUnfusedTopK, likewise scheduled.
Module RandomScheduledLoop(uint32_t seed);
Module RandomScheduledTopK(uint32_t seed);

}  // namespace hlofuse
