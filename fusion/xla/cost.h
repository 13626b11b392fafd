// Estimates a kernel's time from its plan. The model follows XLA's, since the kernels are for XLA's emitters.
#pragma once

#include "hlofuse/fusion/facts/graph.h"
#include "hlofuse/fusion/facts/summary.h"
#include "hlofuse/fusion/kernel_plan.h"

namespace hlofuse {

Cost EstimateCost(const Graph& graph, const Summary& summary, const KernelPlan& plan);

}  // namespace hlofuse
