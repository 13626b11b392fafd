// The custom call that stands for a launch in a module that XLA will run.
#pragma once

#include <string_view>

#include "hlofuse/fusion/scheduled/segment_plan.h"

namespace hlofuse::scheduled {

// It has a fresh name and no backend config. It gets the metadata of the op that decides how threads map to elements,
// or `fallback_metadata` if that does not say where it came from.
Instruction MakePtxCall(Module& module, const Launch& launch, std::string_view fallback_metadata);

}  // namespace hlofuse::scheduled
