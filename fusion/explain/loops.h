// Says why a loop is not one kernel, where our own emitters are the target.
#pragma once

#include <vector>

#include "hlofuse/fusion/explain/warnings.h"

namespace hlofuse {

// Each warning is for the costliest kernel of a loop's body.
void FindLoopsOfLaunches(const Module& module, const Target& target, const KernelList& list,
                         std::vector<KernelWarning>& warnings);

}  // namespace hlofuse
