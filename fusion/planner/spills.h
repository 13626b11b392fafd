// Cuts a kernel in two where its threads would run out of registers. The last model prices the pieces.
#pragma once

#include "hlofuse/fusion/planner/moves.h"

namespace hlofuse {

// To be called before any move that reorders units. The last model adopts the pieces, or others would rejoin them.
void SplitSpillingGroups(Moves& moves);

}  // namespace hlofuse
