// Which inlined call each instruction belongs to, once fusions have been formed across the calls' boundaries.
#pragma once

#include "hlofuse/hlo/module.h"

namespace hlofuse {

using CallPlacement = IdVector<InstructionId, CallSiteId>;

// A fusion that crosses a boundary belongs to the caller. The exception is one that only repeats some of the caller's
// work in the middle of a call, as a layer does with the sum that the layer before it ended in: in the caller it would
// cut the call in two.
CallPlacement PlaceInCalls(const Module& module, ComputationId id);

}  // namespace hlofuse
