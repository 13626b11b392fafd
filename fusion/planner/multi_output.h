// Multi-output fusion: joins groups that read the same value, and keeps a producer as an extra output of a consumer.
// A producer that must stay in memory is also copied here, into only the users that gain.
#pragma once

#include "hlofuse/fusion/planner/moves.h"

namespace hlofuse {

void FuseMultiOutput(Moves& moves);

}  // namespace hlofuse
