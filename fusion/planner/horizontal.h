// Horizontal fusion: joins groups that have nothing to do with each other, to save their launches.
#pragma once

#include <cstdint>

#include "hlofuse/fusion/planner/moves.h"
#include "hlofuse/fusion/planner/seed.h"

namespace hlofuse {

enum class Partners : uint8_t { kUnrelated, kAlsoProducersOfScalars };

// The last phase: it adds ordering edges that the others should not see.
void FuseHorizontally(Moves& moves, const Seeded& seeded, Partners partners);

}  // namespace hlofuse
