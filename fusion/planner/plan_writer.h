// Turns a computation's finished groups into their part of the plan.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "hlofuse/fusion/planner/moves.h"
#include "hlofuse/fusion/planner/plan_details.h"

namespace hlofuse {

class PlanWriter {
 public:
  PlanWriter(Moves& moves, PlanShard& plan) : groups_(moves.groups()), native_(moves.native()), plan_(plan) {}

  void Record(ComputationId computation, NodeId root);

 private:
  void RecordGroup(ComputationId computation, OpenGroup& open);
  // The emitter that XLA would give the group, if that is what ours do with it too.
  std::optional<Emitter> XlaEmitter(const OpenGroup& open, const GroupNodes& nodes, const KernelPlan& native);
  std::span<const InstructionRef> Refs(std::span<const NodeId> nodes);

  GroupGraph& groups_;
  NativeMoves& native_;
  PlanShard& plan_;
  std::vector<NodeId> units_;
  std::vector<Step> steps_;
  std::vector<NodeId> nodes_;
  Summary summary_;
};

}  // namespace hlofuse
