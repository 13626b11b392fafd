// Asks a backend for its whole patterns, or else finds the long running totals for our own emitters, and keeps those
// that can start as one group.
#pragma once

#include "hlofuse/fusion/facts/graph.h"
#include "hlofuse/fusion/planner/seed.h"

namespace hlofuse {

Claims FindClaims(const Graph& graph, ComputationId computation);

}  // namespace hlofuse
