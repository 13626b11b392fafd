// Writes a computation's new schedule, with a custom call for each launch.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "hlofuse/fusion/scheduled/segment_plan.h"

namespace hlofuse::scheduled {

// `plans` are of one computation and in order, and `kernels` are that computation's. The calls lack their backend
// config. Returns their names, in the order of the launches.
std::vector<std::string_view> WriteSchedule(Module& module, const Buffers& buffers, std::span<const SegmentPlan> plans,
                                            const XlaKernels& kernels);

}  // namespace hlofuse::scheduled
