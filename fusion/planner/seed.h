// The planner's starting point: each instruction that an emitter takes is a group, and so is each existing fusion.
#pragma once

#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/planner/plan_details.h"

namespace hlofuse {

// Adds the computation to the plan's graph, makes it the one that `groups` is about, and returns its root.
NodeId SeedGroups(ComputationId computation, PlanDetails& plan, GroupGraph& groups);

}  // namespace hlofuse
