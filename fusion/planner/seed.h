// The planner's starting point: each instruction that an emitter takes is a group, and so is each existing fusion.
#pragma once

#include <utility>
#include <vector>

#include "hlofuse/fusion/planner/moves.h"
#include "hlofuse/fusion/planner/plan_details.h"

namespace hlofuse {

struct Seeded {
  NodeId root;
  // Each argument that is to be overwritten, and the result that goes into its buffer.
  std::vector<std::pair<NodeId, NodeId>> donations;
};

// Adds the computation to the plan's graph, and makes it the one that `moves` is about.
Seeded SeedGroups(ComputationId computation, PlanShard& plan, Moves& moves);

}  // namespace hlofuse
