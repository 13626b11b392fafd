#include "hlofuse/hlo/passes/call_order.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace hlofuse {

std::vector<CallStep> CallOrderer::Order(const Computation& computation, const CallPlacement& placement) {
  computation_ = &computation;
  placement_ = &placement;
  states_.assign(computation.size(), State::kWaiting);
  const std::vector<CallSiteId> sites = ListUnits();
  ListEntries(sites);
  Push({.site = kOutsideCalls});
  while (!stack_.empty()) Advance();
  for (const CallSiteId each : sites) regions_[each] = {};
  return std::exchange(steps_, {});
}

// Returns the sites that hold any instruction, in pre-order.
std::vector<CallSiteId> CallOrderer::ListUnits() {
  std::vector<CallSiteId> sites;
  for (const InstructionId id : computation_->ids()) {
    Unit unit = {.instruction = id};
    for (CallSiteId site = (*placement_)[id]; site; site = tree_[site].parent) {
      Region& region = regions_[site];
      region.units.push_back(unit);
      if (region.first) break;
      region.first = id;
      sites.push_back(site);
      unit = {.site = site};
    }
  }
  std::ranges::sort(sites);
  return sites;
}

void CallOrderer::ListEntries(std::span<const CallSiteId> sites) {
  std::vector<CallSiteId> path = {kOutsideCalls};
  for (const CallSiteId site : sites.subspan(1)) {
    while (path.back() != tree_[site].parent) path.pop_back();
    regions_[path.back()].children.push_back(site);
    path.push_back(site);
    for (const Unit unit : regions_[site].units) {
      if (unit.site) continue;
      for (const InstructionId from : (*computation_)[unit.instruction].predecessors()) {
        const auto entered = std::ranges::partition_point(
            path, [&](CallSiteId each) { return tree_.Contains(each, (*placement_)[from]); });
        if (entered != path.end()) regions_[*entered].entries.push_back({from, site});
      }
    }
  }
}

CallSiteId CallOrderer::ChildToward(CallSiteId outer, CallSiteId inner) const {
  return *std::prev(std::ranges::upper_bound(regions_[outer].children, inner));
}

// The instruction is not placed yet, so it lies within the call that was entered last.
CallOrderer::Unit CallOrderer::UnitOf(InstructionId id) const {
  const CallSiteId own = (*placement_)[id];
  for (CallSiteId site = entered_.back(); site != own;) {
    site = ChildToward(site, own);
    if (!regions_[site].dissolved) return {.site = site};
  }
  return {.instruction = id};
}

// A visit moves past an item only once that is placed, so it looks again after a cycle has been broken.
void CallOrderer::Advance() {
  Visit& visit = stack_.back();
  if (visit.inside) {
    const std::vector<Unit>& units = regions_[visit.unit.site].units;
    while (visit.next < units.size() && StateOf(units[visit.next]) == State::kPlaced) ++visit.next;
    return visit.next < units.size() ? Push(units[visit.next]) : Complete();
  }
  const Region* region = visit.unit.site ? &regions_[visit.unit.site] : nullptr;
  const std::span<const InstructionId> predecessors =
      region != nullptr ? std::span<const InstructionId>() : (*computation_)[visit.unit.instruction].predecessors();
  for (; visit.next < (region != nullptr ? region->entries.size() : predecessors.size()); ++visit.next) {
    const InstructionId needed = region != nullptr ? region->entries[visit.next].from : predecessors[visit.next];
    if (states_[needed] == State::kPlaced) continue;
    const Unit unit = UnitOf(needed);
    return StateOf(unit) == State::kOnStack ? BreakCycleThrough(unit) : Push(unit);
  }
  if (region == nullptr) return Complete();
  visit = {visit.unit, /*inside=*/true};
  entered_.push_back(visit.unit.site);
  steps_.push_back({CallStep::kEnter, visit.unit.site.index()});
}

void CallOrderer::Push(Unit unit) {
  StateOf(unit) = State::kOnStack;
  stack_.push_back({unit, unit.site && regions_[unit.site].dissolved});
}

void CallOrderer::Complete() {
  const Unit unit = stack_.back().unit;
  stack_.pop_back();
  StateOf(unit) = State::kPlaced;
  if (!unit.site) {
    steps_.push_back({CallStep::kInstruction, unit.instruction.index()});
  } else if (!regions_[unit.site].dissolved) {
    entered_.pop_back();
    steps_.push_back({CallStep::kLeave, unit.site.index()});
  }
}

// Of the calls on the cycle, the one that starts first is dissolved: the others may merely lie between its parts.
void CallOrderer::BreakCycleThrough(Unit unit) {
  const auto start = std::ranges::find(stack_.rbegin(), stack_.rend(), unit, &Visit::unit).base() - 1;
  const auto victim = std::ranges::min_element(start, stack_.end(), {}, [&](const Visit& each) {
    return each.unit.site ? regions_[each.unit.site].first : InstructionId();
  });
  const CallSiteId site = victim->unit.site;
  Region& region = regions_[site];
  const Instruction* between = &(*computation_)[region.entries[victim->next].from];
  if (between->opcode() == Opcode::kGetTupleElement) between = &(*computation_)[between->operand(0)];
  left_inline_.push_back({tree_[site].name, tree_[site].function, between->name()});
  region.dissolved = true;
  for (const Entry each : std::exchange(region.entries, {})) {
    if (each.to != site) regions_[ChildToward(site, each.to)].entries.push_back(each);
  }
  for (const Visit& each : std::span(victim, stack_.end())) StateOf(each.unit) = State::kWaiting;
  stack_.erase(victim, stack_.end());
}

}  // namespace hlofuse
