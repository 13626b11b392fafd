// Joins the groups that feed each other or read one value, for a model whose kernels can have several loops.
#pragma once

#include "hlofuse/fusion/planner/moves.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse {

// Such a value often feeds many large kernels. Inside one of them it would make the rest wait for that one, and keep
// them from being joined side by side. So it is left to horizontal fusion, unless both of its ends are small.
inline bool IsAFewScalars(const Node& value) {
  return value.bytes <= kTuning.few_scalars_bytes && !value.shape().is_tuple();
}

void FuseNeighbours(Moves& moves);

}  // namespace hlofuse
