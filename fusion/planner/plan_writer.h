// Turns a computation's finished groups into their part of the plan.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hlofuse/fusion/planner/moves.h"
#include "hlofuse/fusion/planner/plan_details.h"
#include "hlofuse/fusion/planner/seed.h"

namespace hlofuse {

class PlanWriter {
 public:
  PlanWriter(Moves& moves, PlanShard& plan) : groups_(moves.groups()), model_(moves.last_model()), plan_(plan) {}

  void Record(ComputationId computation, const Seeded& seeded);

 private:
  void RecordGroup(ComputationId computation, OpenGroup& open);
  std::span<const InstructionRef> Refs(std::span<const NodeId> nodes);

  GroupGraph& groups_;
  KernelModel& model_;
  PlanShard& plan_;
  std::vector<NodeId> units_;
  std::vector<Step> steps_;
  std::vector<NodeId> nodes_;
};

}  // namespace hlofuse
