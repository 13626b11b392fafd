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
  const auto last_step = static_cast<uint32_t>(units_.size() - 1);
  live_.emplace(units_.size());
  facts(root).last_use = last_step;
  double argument_bytes = 0;
  for (uint32_t step = last_step + 1; step-- > 0;) {
    const NodeId unit = units_[step];
    const auto use = [&](NodeId value, uint32_t until) {
      facts(value).last_use = std::max(facts(value).last_use, until);
    };
    const auto define = [&](NodeId value, double bytes) {
      use(value, step);
      live_->Add(step, facts(value).last_use, bytes);
      facts(value).held_bytes = graph_[value].opcode == Opcode::kParameter ? 0 : graph_[value].bytes;
      return facts(value).last_use;
    };
    if (groups_.is_kernel(unit)) {
      const OpenGroup& group = groups_.group(unit);
      for (const Access& each : group.summary.accesses) use(each.input, step);
      for (const Root& each : group.summary.roots) {
        const NodeId updated = UpdatedInput(graph_, group.summary, each.node);
        const uint32_t last_use = define(each.node, updated ? 0 : NewBytes(each.node));
        if (updated) use(updated, last_use);
      }
      continue;
    }
    const bool is_argument = graph_[unit].opcode == Opcode::kParameter;
    // An update that no matcher took is still in place.
    const bool renames = ReusesOperandBuffers(graph_[unit].opcode) || IsUpdate(graph_[unit].opcode);
    argument_bytes += is_argument ? graph_[unit].bytes : 0;
    const uint32_t last_use = define(unit, is_argument || renames ? 0 : NewBytes(unit));
    for (const Edge& each : graph_.edges(unit)) use(each.operand, renames ? last_use : step);
  }
  most_bytes_ = kTuning.most_live_bytes_growth * (argument_bytes + live_->Peak(0, last_step)) - argument_bytes;
}

double ScheduleGuard::OutputBytes(const Summary& summary) {
  double bytes = 0;
  for (const Root& each : summary.roots) bytes += UpdatedInput(graph_, summary, each.node) ? 0 : NewBytes(each.node);
  return bytes;
}

// The outputs are there for longer. That the inputs may die sooner is not counted on.
bool ScheduleGuard::CanMoveUp(NodeId unit, uint32_t position) {
  return collectives_before_[Step(position)] == collectives_before_[StepOf(unit)] &&
         live_->Peak(Step(position), StepOf(unit) - 1) + OutputBytes(unit) <= most_bytes_;
}

void ScheduleGuard::MoveUp(NodeId unit, uint32_t position) {
  live_->Add(Step(position), StepOf(unit) - 1, OutputBytes(unit));
  groups_.position(unit) = position;
}

// The inputs are there for longer, and the outputs for less long.
bool ScheduleGuard::CanMoveDown(NodeId unit, uint32_t position) {
  const auto is_dead_by_then = [&](const Root& each) { return facts(each.node).last_use < Step(position); };
  if (std::ranges::any_of(groups_.group(unit).summary.roots, is_dead_by_then)) return false;
  double bytes = 0;
  groups_.group(unit).summary.ForEachInput([&](std::span<const Access> accesses) {
    Facts& input = facts(accesses.front().input);
    bytes += input.last_use < Step(position) ? input.held_bytes : 0;
  });
  return bytes == 0 || live_->Peak(StepOf(unit) + 1, Step(position)) + bytes <= most_bytes_;
}

void ScheduleGuard::MoveDown(NodeId unit, uint32_t position) {
  groups_.group(unit).summary.ForEachInput([&](std::span<const Access> accesses) {
    Facts& input = facts(accesses.front().input);
    if (input.last_use >= Step(position)) return;
    live_->Add(input.last_use + 1, Step(position), input.held_bytes);
    input.last_use = static_cast<uint32_t>(Step(position));
  });
  live_->Add(StepOf(unit), Step(position) - 1, -OutputBytes(unit));
}

}  // namespace hlofuse
