// Finds the scatters whose updates stay in their own rows, as in the gradient of `take_along_axis`. Each element of
// such a result can be computed on its own, from the few updates of its row.
#pragma once

#include <cstdint>

#include "hlofuse/fusion/native/body.h"

namespace hlofuse::native {

// The equal runs of the result's memory, of which each takes only the same run of the updates. Zero if there are none,
// or if a run has many updates.
int64_t RowsOfScatter(const Body& body, OpId scatter);

}  // namespace hlofuse::native
