// From a group of a plan straight to its blueprint, with no module in between.
#pragma once

#include "absl/status/statusor.h"

#include "hlofuse/fusion/native/blueprint.h"
#include "hlofuse/fusion/planner/plan_details.h"

namespace hlofuse::native {

struct PlannedGroup {
  const Graph& graph;
  const GroupNodes& nodes;
};

// Fails unless the group is one of the plan's own.
absl::StatusOr<PlannedGroup> FindGroup(const Plan& plan, const Group& group);

// The kernel that our emitters would make of the group, with its lowering, whichever emitters it was planned for.
absl::StatusOr<KernelPlan> LowerGroup(const PlannedGroup& group);

}  // namespace hlofuse::native
