// Multi-output fusion: joins groups that read the same value, and keeps a producer as an extra output of a consumer.
#pragma once

#include "hlofuse/fusion/planner/moves.h"

namespace hlofuse {

void FuseMultiOutput(Moves& moves);

}  // namespace hlofuse
