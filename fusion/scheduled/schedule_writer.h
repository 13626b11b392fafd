// Writes a computation's new schedule, with a custom call for each launch.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "hlofuse/fusion/scheduled/segment_plan.h"

namespace hlofuse::scheduled {

struct NamedLaunch {
  std::string_view name;
  const Launch* launch;
};

// `plans` are of one computation and in order, and `kernels` are that computation's. The calls lack their backend
// config.
std::vector<NamedLaunch> WriteSchedule(Module& module, const Buffers& buffers,
                                       std::span<const SegmentPlan* const> plans, const XlaKernels& kernels);

}  // namespace hlofuse::scheduled
