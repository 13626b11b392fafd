// Joins the groups that feed each other or read one value, where only our own emitters can make a kernel of both.
#pragma once

#include "hlofuse/fusion/planner/moves.h"

namespace hlofuse {

// Such a value often feeds many large kernels. Inside one of them it would make the rest wait for that one, and keep
// them from being joined side by side. So it is left to horizontal fusion, unless both of its ends are small.
inline bool IsAFewScalars(const Node& value) { return value.bytes <= 64 && !value.shape().is_tuple(); }

// `moves` must have gone native.
void FuseNatively(Moves& moves);

}  // namespace hlofuse
