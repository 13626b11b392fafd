// Merges the pairs that the caller forces, whatever that costs. A merge that breaks a rule is still not made.
#pragma once

#include "hlofuse/fusion/planner/moves.h"

namespace hlofuse {

void FuseForcedPairs(Moves& moves);

}  // namespace hlofuse
