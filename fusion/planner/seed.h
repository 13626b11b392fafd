// The planner's starting point: each instruction that an emitter takes is a group, and so is each existing fusion.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "hlofuse/fusion/planner/moves.h"
#include "hlofuse/fusion/planner/plan_details.h"

namespace hlofuse {

// For each instruction, the last of the pattern that it is claimed for, or none. Empty if nothing is claimed. Only the
// last of a pattern is read outside it.
using Claims = IdVector<InstructionId, InstructionId>;

// What may start as one group besides an existing fusion.
struct SeedOptions {
  Claims claims = {};
  bool joins_trees = false;  // Those of elementwise_trees.h.
};

struct Seeded {
  NodeId root;
  std::span<const NodeId> nodes;  // As in ComputationSteps.
  // Each argument that is to be overwritten, and the result that goes into its buffer.
  std::vector<std::pair<NodeId, NodeId>> donations;
};

// Adds the computation to the plan's graph, and makes it the one that `moves` is about.
Seeded SeedGroups(ComputationId computation, PlanShard& plan, Moves& moves, const SeedOptions& options = {});

}  // namespace hlofuse
