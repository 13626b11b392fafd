#include "hlofuse/fusion/planner/schedule_guard.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "hlofuse/fusion/planner/overwrites.h"
#include "hlofuse/fusion/tuning.h"
#include "hlofuse/hlo/aliasing.h"

namespace hlofuse {
namespace {

bool Communicates(Opcode opcode) {
  return Category(opcode) == OpCategory::kCollective || Category(opcode) == OpCategory::kAsync ||
         opcode == Opcode::kSend;
}

bool LaunchesNothing(Opcode opcode) { return opcode == Opcode::kBitcast || Category(opcode) == OpCategory::kPlumbing; }

}  // namespace

ScheduleGuard::ScheduleGuard(GroupGraph& groups, const Seeded& seeded)
    : groups_(groups), graph_(groups.graph()), facts_(groups.node_count()) {
  groups_.CollectUnitsInOrder(units_);
  HoistFreeUnits();
  FindCollectives();
  for (const auto& [input, output] : seeded.donations) {
    const NodeId written = BufferOf(graph_, output);
    if (!std::exchange(facts(written).donated, true)) OrderReadersBefore(groups_, input, groups_.UnitOf(written));
  }
  OrderReadersBeforeUpdates(groups_, units_);
  MeasureMemory(seeded.root);
}

void ScheduleGuard::HoistFreeUnits() {
  // Each free unit goes into a list behind the last launch that it needs. List 0 is for those that need none.
  std::vector<uint32_t> lists(groups_.node_count());
  std::vector<uint32_t> starts(units_.size() + 2);
  uint32_t launches = 0;
  for (const NodeId unit : units_) {
    uint32_t& list = lists[groups_.index(unit)];
    if (groups_.is_kernel(unit) || !LaunchesNothing(graph_[unit].opcode)) {
      list = ++launches;
    } else {
      groups_.ForEachPredecessor(unit, [&](NodeId each) { list = std::max(list, lists[groups_.index(each)]); });
    }
    ++starts[list + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<NodeId> sorted(units_.size());
  for (const NodeId unit : units_) sorted[starts[lists[groups_.index(unit)]]++] = unit;
  units_ = std::move(sorted);
  uint32_t position = (*groups_.nodes().begin()).index();
  for (const NodeId unit : units_) groups_.position(unit) = position++;
}

void ScheduleGuard::FindCollectives() {
  const auto communicates = [&](NodeId unit) { return !groups_.is_group(unit) && Communicates(graph_[unit].opcode); };
  collectives_before_.assign(1, 0);
  for (const NodeId unit : units_)
    collectives_before_.push_back(collectives_before_.back() + (communicates(unit) ? 1 : 0));
  if (collectives_before_.back() == 0) return;
  for (const NodeId unit : units_ | std::views::reverse) {
    const bool passes = groups_.is_group(unit) || LaunchesNothing(graph_[unit].opcode);
    const NodeId collective = communicates(unit) ? unit : passes ? AwaitingCollective(unit) : NodeId();
    if (!collective) continue;
    groups_.ForEachPredecessor(unit, [&](NodeId each) {
      NodeId& first = facts(each).awaiting_collective;
      if (!first || groups_.position(collective) < groups_.position(first)) first = collective;
    });
  }
}

double ScheduleGuard::NewBytes(NodeId value) {
  return facts(value).donated || !groups_.OverwrittenBy(value).empty() ? 0 : graph_[value].bytes;
}

void ScheduleGuard::MeasureMemory(NodeId root) {
  const size_t last_step = units_.size() - 1;
  Lifetimes& lifetimes = lifetimes_.emplace(groups_.node_count(), units_.size());
  lifetimes.Use(groups_.index(root), last_step);
  double argument_bytes = 0;
  for (size_t step = last_step + 1; step-- > 0;) {
    const NodeId unit = units_[step];
    if (groups_.is_kernel(unit)) {
      const Summary& summary = groups_.group(unit).summary;
      for (const Access& each : summary.accesses) lifetimes.Use(groups_.index(each.input), step);
      for (const Root& each : summary.roots) {
        const NodeId updated = UpdatedInput(graph_, summary, each.node);
        lifetimes.Define(groups_.index(each.node), step, updated ? 0 : NewBytes(each.node));
        if (updated) lifetimes.LiesIn(groups_.index(each.node), groups_.index(updated));
      }
      continue;
    }
    const bool is_argument = graph_[unit].opcode == Opcode::kParameter;
    // An update that no matcher took is still in place.
    const bool renames = ReusesOperandBuffers(graph_[unit].opcode) || IsUpdate(graph_[unit].opcode);
    argument_bytes += is_argument ? graph_[unit].bytes : 0;
    lifetimes.Define(groups_.index(unit), step, is_argument || renames ? 0 : NewBytes(unit));
    for (const Edge& each : graph_.edges(unit)) {
      const size_t operand = groups_.index(each.operand);
      renames ? lifetimes.LiesIn(groups_.index(unit), operand) : lifetimes.Use(operand, step);
    }
  }
  most_bytes_ =
      kTuning.most_live_bytes_growth * (argument_bytes + lifetimes_->live().Peak(0, last_step)) - argument_bytes;
}

double ScheduleGuard::OutputBytes(const Summary& summary) {
  double bytes = 0;
  for (const Root& each : summary.roots) bytes += UpdatedInput(graph_, summary, each.node) ? 0 : NewBytes(each.node);
  return bytes;
}

// The outputs are there for longer. That the inputs may die sooner is not counted on.
bool ScheduleGuard::CanMoveUp(NodeId unit, uint32_t position) {
  return collectives_before_[Step(position)] == collectives_before_[StepOf(unit)] &&
         lifetimes_->live().Peak(Step(position), StepOf(unit) - 1) + OutputBytes(unit) <= most_bytes_;
}

void ScheduleGuard::MoveUp(NodeId unit, uint32_t position) {
  lifetimes_->live().Add(Step(position), StepOf(unit) - 1, OutputBytes(unit));
  groups_.position(unit) = position;
}

// The inputs are there for longer, and the outputs for less long.
bool ScheduleGuard::CanMoveDown(NodeId unit, uint32_t position) {
  const auto is_dead_by_then = [&](const Root& each) { return LastUse(each.node) < Step(position); };
  if (std::ranges::any_of(groups_.group(unit).summary.roots, is_dead_by_then)) return false;
  double bytes = 0;
  groups_.group(unit).summary.ForEachInput([&](std::span<const Access> accesses) {
    const NodeId input = accesses.front().input;
    bytes += LastUse(input) < Step(position) ? HeldBytes(input) : 0;
  });
  return bytes == 0 || lifetimes_->live().Peak(StepOf(unit) + 1, Step(position)) + bytes <= most_bytes_;
}

void ScheduleGuard::MoveDown(NodeId unit, uint32_t position) {
  groups_.group(unit).summary.ForEachInput([&](std::span<const Access> accesses) {
    const NodeId input = accesses.front().input;
    lifetimes_->Prolong(groups_.index(input), Step(position), HeldBytes(input));
  });
  lifetimes_->live().Add(StepOf(unit), Step(position) - 1, -OutputBytes(unit));
}

}  // namespace hlofuse
