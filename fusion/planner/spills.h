// Cuts a kernel in two where its threads would run out of registers. Only our own emitters' prices can see that.
#pragma once

#include "hlofuse/fusion/planner/moves.h"

namespace hlofuse {

// To be called before any move that reorders units. The pieces are closed to XLA's moves, which would join them again.
void SplitSpillingGroups(Moves& moves);

}  // namespace hlofuse
