// Puts the planner's questions to a Backend, and keeps its answers within what the planner can rely on.
#pragma once

#include <optional>

#include "absl/status/status.h"

#include "hlofuse/fusion/backend.h"
#include "hlofuse/fusion/kernel/graph.h"
#include "hlofuse/fusion/kernel/summary.h"

namespace hlofuse {

absl::Status CheckBackend(const Backend& backend);

// Nothing unless it is one of the backend's extra ops.
std::optional<float> ExtraOpFlops(const Backend& backend, InstructionView instruction);

// These two are for a graph that has a backend. The first fills in `plan` if one of its matchers accepts the group.
bool MatchBackendEmitter(const Graph& graph, const Summary& summary, KernelPlan& plan);
double BackendTimeUs(const Graph& graph, const Summary& summary, const KernelPlan& plan, const Cost& estimate);

}  // namespace hlofuse
