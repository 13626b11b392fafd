// Keeps horizontal merges from harming the schedule. They must not raise the peak of live memory by more than a few
// percent, make a buffer be read after it was to be overwritten, or make a collective wait for unrelated work.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "hlofuse/fusion/facts/lifetimes.h"
#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/planner/seed.h"

namespace hlofuse {

class ScheduleGuard {
 public:
  // Moves what launches nothing as early as it can go, and orders each overwriting after the buffer's other readers.
  ScheduleGuard(GroupGraph& groups, const Seeded& seeded);

  // In their order before any move.
  std::span<const NodeId> units() const { return units_; }
  // The first collective or async start that waits for the unit through fused kernels alone, or none. Only groups
  // that agree on this may be joined.
  NodeId AwaitingCollective(NodeId unit) const { return facts_[groups_.index(unit)].awaiting_collective; }

  // An update stops being in place if the other group brings a copy of what it updates.
  bool NeedsNoMoreOutputs(const Summary& merged, NodeId first, NodeId second) {
    return OutputBytes(merged) <= OutputBytes(first) + OutputBytes(second);
  }

  // Data and control edges are the caller's to check.
  bool CanMoveUp(NodeId unit, uint32_t position);
  bool CanMoveDown(NodeId unit, uint32_t position);
  void MoveUp(NodeId unit, uint32_t position);
  void MoveDown(NodeId unit, uint32_t position);

 private:
  // Of a node, as a unit or as a value.
  struct Facts {
    NodeId awaiting_collective;
    bool donated = false;  // It goes into an argument's buffer.
  };

  Facts& facts(NodeId node) { return facts_[groups_.index(node)]; }
  void HoistFreeUnits();
  void FindCollectives();
  void MeasureMemory(NodeId root);
  double NewBytes(NodeId value);
  // What is freed when the value dies.
  double HeldBytes(NodeId value) const { return graph_[value].opcode == Opcode::kParameter ? 0 : graph_[value].bytes; }
  size_t LastUse(NodeId value) const { return lifetimes_->last_use(groups_.index(value)); }
  double OutputBytes(const Summary& summary);
  double OutputBytes(NodeId unit) { return OutputBytes(groups_.group(unit).summary); }
  size_t Step(uint32_t position) const { return groups_.index(NodeId(position)); }
  size_t StepOf(NodeId unit) const { return Step(groups_.position(unit)); }

  GroupGraph& groups_;
  const Graph& graph_;
  std::vector<NodeId> units_;
  std::vector<uint32_t> collectives_before_;  // By step.
  std::vector<Facts> facts_;
  std::optional<Lifetimes> lifetimes_;
  double most_bytes_ = 0;
};

}  // namespace hlofuse
