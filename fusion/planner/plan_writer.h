// Turns a computation's finished groups into their part of the plan.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/planner/plan_details.h"

namespace hlofuse {

class PlanWriter {
 public:
  PlanWriter(GroupGraph& groups, PlanShard& plan) : groups_(groups), plan_(plan) {}

  void Record(ComputationId computation, NodeId root);

 private:
  void RecordGroup(ComputationId computation, const Summary& summary);
  void CollectMembersAndViews(const Summary& summary);
  std::span<const InstructionRef> Refs(std::span<const NodeId> nodes);

  GroupGraph& groups_;
  PlanShard& plan_;
  std::vector<NodeId> units_;
  std::vector<Step> steps_;
  std::vector<NodeId> nodes_;
};

}  // namespace hlofuse
