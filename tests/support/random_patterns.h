// Seeded modules of integers, each for a kernel that takes one whole pattern.
#pragma once

#include <cstdint>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Two scatters with long runs of sorted indices, of which some are outside the array and some never occur.
Module RandomSegments(uint32_t seed);

// A running total of long rows, as the tree of windows that XLA makes of it, between some elementwise ops.
Module RandomScanTree(uint32_t seed);

// One native fusion, in which heavy work on all pairs of two sets of points is summed along each, and along both.
Module RandomPairs(uint32_t seed);

// One native fusion, which sorts rows with many ties and keeps a few at one end of each.
Module RandomTopK(uint32_t seed);
Module RandomUnfusedTopK(uint32_t seed);

}  // namespace hlofuse
