// Seeded modules of integers that put random work on rows into a loop, or into a chain.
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

}  // namespace hlofuse
