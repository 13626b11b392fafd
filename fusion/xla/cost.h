// Estimates a kernel's time from its plan. The model follows XLA's, since the kernels are for XLA's emitters.
#pragma once

#include <cstdint>

#include "hlofuse/fusion/facts/graph.h"
#include "hlofuse/fusion/facts/summary.h"
#include "hlofuse/fusion/kernel_plan.h"

namespace hlofuse {

inline constexpr int64_t kLaunchPs = Cost().launch_ps;  // XLA parity.

Cost EstimateCost(const Graph& graph, const Summary& summary, const KernelPlan& plan);

// A launch that moves these bytes at the memory's full speed.
int64_t StreamingTimePs(double bytes, const Device& device);

}  // namespace hlofuse
