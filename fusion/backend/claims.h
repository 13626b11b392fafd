// Asks a backend for its whole patterns, and keeps those that can start as one group.
#pragma once

#include "hlofuse/fusion/facts/graph.h"
#include "hlofuse/fusion/planner/seed.h"

namespace hlofuse {

Claims FindClaims(const Graph& graph, ComputationId computation);

}  // namespace hlofuse
