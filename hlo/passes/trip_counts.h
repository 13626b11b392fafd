// Works out how often loops run, as XLA does only once it compiles them.
#pragma once

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Gives a `known_trip_count` to each loop whose counter goes from a constant to a constant by a constant. Calls must
// have been inlined.
void InferTripCounts(Module& module);

}  // namespace hlofuse
