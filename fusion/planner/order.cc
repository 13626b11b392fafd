#include "hlofuse/fusion/planner/order.h"

#include <algorithm>

namespace hlofuse {
namespace {

// Edges that one search may follow. Measured: no real model's plan gains from more.
constexpr int64_t kMaxSearchSteps = 2048;

}  // namespace

bool Order::Reach(NodeId unit, Side& side, const Side& other) {
  if (++steps_ > kMaxSearchSteps) return false;
  const uint32_t position = groups_.position(unit);
  if (position < groups_.position(descendants_.reached.front()) || position > groups_.position(ancestors_.reached.front())) {
    return true;
  }
  uint32_t& stamp = stamps_[groups_.index(unit)];
  // An edge straight from one unit to the other is no cycle.
  if (stamp == other.stamp) return unit == other.reached.front() && side.expanded == 1;
  if (std::exchange(stamp, side.stamp) != side.stamp) side.reached.push_back(unit);
  return true;
}

Verdict Order::CanMerge(NodeId earlier, NodeId later) {
  if (stamps_.size() < groups_.node_count()) stamps_.resize(groups_.node_count());
  const auto start = [&](Side& side, NodeId unit) {
    side.reached.assign(1, unit);
    side.expanded = 0;
    stamps_[groups_.index(unit)] = side.stamp = ++last_stamp_;
  };
  start(descendants_, earlier);
  start(ancestors_, later);
  steps_ = 0;
  bool clear = true;
  // The sides take turns, so that a path is found from whichever end it is easier to see.
  while (clear && !descendants_.stuck() && !ancestors_.stuck() && !(descendants_.done() && ancestors_.done())) {
    if (!ancestors_.done() && (descendants_.done() || ancestors_.expanded <= descendants_.expanded)) {
      clear = groups_.ForEachPredecessor(ancestors_.reached[ancestors_.expanded++],
                                         [&](NodeId each) { return Reach(each, ancestors_, descendants_); });
    } else {
      clear = groups_.ForEachSuccessor(descendants_.reached[descendants_.expanded++],
                                       [&](NodeId each) { return Reach(each, descendants_, ancestors_); });
    }
  }
  if (clear) return Allow();
  return steps_ > kMaxSearchSteps ? Refuse(Reason::kSearchLimit, kMaxSearchSteps) : Refuse(Reason::kCycle);
}

void Order::MakeRoom(NodeId earlier, NodeId later) {
  if (descendants_.stuck()) return;
  if (ancestors_.stuck()) {
    std::swap(groups_.position(earlier), groups_.position(later));
    return;
  }
  // The same positions are dealt out again: to the ancestors, to the two units, and then to the descendants.
  positions_.clear();
  for (Side* side : {&ancestors_, &descendants_}) {
    std::ranges::sort(side->reached, {}, [&](NodeId unit) { return groups_.position(unit); });
    for (const NodeId each : side->reached) positions_.push_back(groups_.position(each));
  }
  std::ranges::sort(positions_);
  auto next = positions_.begin();
  for (const Side* side : {&ancestors_, &descendants_}) {
    for (const NodeId each : side->reached) groups_.position(each) = *next++;
  }
}

}  // namespace hlofuse
