// Vertical fusion: computes producers inside their consumers, the largest saving first, until nothing more pays.
#pragma once

#include "hlofuse/fusion/planner/moves.h"

namespace hlofuse {

void FuseVertically(Moves& moves);

}  // namespace hlofuse
