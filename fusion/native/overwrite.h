// Lets a kernel write a result into the buffer of one of its inputs.
#pragma once

#include <cstddef>

#include "hlofuse/fusion/native/blueprint.h"

namespace hlofuse::native {

// Returns whether every load of the input comes before the store that replaces the element. If so the blueprint
// records the pair, and may gain a barrier. If not it is unchanged.
bool TryOverwrite(const Body& body, OpId input, size_t result, Blueprint& blueprint);

}  // namespace hlofuse::native
