// Seeded modules of integers for the kernels that XLA does not have.
#pragma once

#include <cstdint>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// One loop over rows, with stacked inputs and outputs. It counts up or down, to a known end or not, or each row stops
// alone.
Module RandomLoop(uint32_t seed);

// One whose rows lie along a dimension in the middle.
Module RandomStridedLoop(uint32_t seed);

// A chain of small dots, running totals, scatters of each kind, and reductions along columns and squares.
Module RandomRowWork(uint32_t seed);

// Only the last of those, on arrays whose halves are too large for one block each.
Module RandomColumnWork(uint32_t seed);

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
