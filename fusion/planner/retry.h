// Asks again, of each value that vertical fusion copied, whether storing it would be cheaper.
//
// A producer is copied while it is small. Then its own producers follow it into every copy, each at a small gain, and
// the sum can cost more than the one write that the first copy saved.
#pragma once

#include "hlofuse/fusion/planner/moves.h"

namespace hlofuse {

// To be run straight after vertical fusion. Returns whether it stored any.
bool RetryCopies(Moves& moves);

}  // namespace hlofuse
