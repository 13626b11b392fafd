// Brings any module near enough to a compiled one for its buffers to be followed.
#pragma once

#include <optional>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

struct Schedulable {
  // Each loop, branch and call has computations of its own, and each donor has been given a result.
  Module module;
  IdVector<ComputationId, ComputationId> originals;
};

// Nothing if the copies of shared computations would make it many times as large.
std::optional<Schedulable> MakeSchedulable(const Module& module);

}  // namespace hlofuse
