#include "hlofuse/fusion/planner/order.h"

#include <algorithm>
#include <iterator>
#include <ranges>

namespace hlofuse {

void Order::StartComputation() {
  allowance_.StartComputation(groups_.node_count());
  path_reach_.clear();
}

void Order::IndexLongestPath() {
  std::vector<NodeId> units;
  groups_.CollectUnitsInOrder(units);
  std::vector<uint32_t> depths(groups_.node_count());
  const auto depth = [&](NodeId unit) -> uint32_t& { return depths[groups_.index(unit)]; };
  const auto reach = [&](NodeId unit) -> PathReach& { return path_reach_[groups_.index(unit)]; };
  NodeId next;
  for (const NodeId unit : units) {
    groups_.ForEachPredecessor(unit, [&](NodeId each) { depth(unit) = std::max(depth(unit), depth(each)); });
    if (++depth(unit); !next || depth(unit) > depth(next)) next = unit;
  }
  longest_path_.resize(depth(next) + 1);
  path_reach_.assign(groups_.node_count(), {});
  for (const NodeId unit : units | std::views::reverse) {
    const bool on_path = unit == next;
    if (on_path) {
      longest_path_[depth(unit)] = unit;
      reach(unit) = {depth(unit), depth(unit)};
    }
    groups_.ForEachPredecessor(unit, [&](NodeId each) {
      reach(each).first_reached = std::min(reach(each).first_reached, reach(unit).first_reached);
      if (on_path && depth(each) + 1 == depth(unit)) next = each;
    });
  }
  for (const NodeId unit : units) {
    groups_.ForEachPredecessor(unit, [&](NodeId each) {
      reach(unit).last_reaching = std::max(reach(unit).last_reaching, reach(each).last_reaching);
    });
  }
}

bool Order::LinkedByLongestPath(NodeId earlier, NodeId later) {
  constexpr uint32_t kMaxProbes = 4;
  if (path_reach_.empty()) return false;
  const uint32_t first = path_reach_[groups_.index(earlier)].first_reached;
  const uint32_t last = path_reach_[groups_.index(later)].last_reaching;
  for (uint32_t at = first; at <= last && at - first < kMaxProbes; ++at) {
    const NodeId between = groups_.UnitOf(longest_path_[at]);
    if (between != earlier && between != later && groups_.is_unit(between)) return true;
  }
  return false;
}

bool Order::Reach(NodeId unit, Side& side, const Side& other) {
  if (--steps_left_ < 0) return false;
  const uint32_t position = groups_.position(unit);
  if (position < groups_.position(descendants_.reached.front()) ||
      position > groups_.position(ancestors_.reached.front())) {
    return true;
  }
  uint32_t& stamp = stamps_[groups_.index(unit)];
  // An edge straight from one unit to the other is no cycle.
  if (stamp == other.stamp) return unit == other.reached.front() && side.expanded == 1;
  if (std::exchange(stamp, side.stamp) != side.stamp) side.reached.push_back(unit);
  return true;
}

Verdict Order::CanMerge(NodeId earlier, NodeId later) {
  if (LinkedByLongestPath(earlier, later)) return Refuse(Reason::kCycle);
  if (stamps_.size() < groups_.node_count()) stamps_.resize(groups_.node_count());
  const auto start = [&](Side& side, NodeId unit) {
    side.reached.assign(1, unit);
    side.expanded = 0;
    stamps_[groups_.index(unit)] = side.stamp = ++last_stamp_;
  };
  start(descendants_, earlier);
  start(ancestors_, later);
  const int64_t limit = steps_left_ = allowance_.limit();
  bool clear = true;
  // The sides take turns, so that a path is found from whichever end it is easier to see.
  while (clear && !descendants_.stuck() && !ancestors_.stuck() && !(descendants_.done() && ancestors_.done())) {
    if (!ancestors_.done() && (descendants_.done() || ancestors_.expanded <= descendants_.expanded)) {
      clear = groups_.AllPredecessors(ancestors_.reached[ancestors_.expanded++],
                                      [&](NodeId each) { return Reach(each, ancestors_, descendants_); });
    } else {
      clear = groups_.AllSuccessors(descendants_.reached[descendants_.expanded++],
                                    [&](NodeId each) { return Reach(each, descendants_, ancestors_); });
    }
  }
  allowance_.Spend(limit - steps_left_);
  if (clear) return Allow();
  return steps_left_ < 0 ? Refuse(Reason::kSearchLimit, limit) : Refuse(Reason::kCycle);
}

void Order::MakeRoom(NodeId earlier, NodeId later) {
  if (!path_reach_.empty()) {
    const PathReach gone = path_reach_[groups_.index(earlier)];
    PathReach& kept = path_reach_[groups_.index(later)];
    kept = {std::min(kept.first_reached, gone.first_reached), std::max(kept.last_reaching, gone.last_reaching)};
  }
  if (descendants_.stuck()) return;
  if (ancestors_.stuck()) {
    std::swap(groups_.position(earlier), groups_.position(later));
    return;
  }
  // The same positions are dealt out again: to the ancestors, to the two units, and then to the descendants.
  const auto position = [&](NodeId unit) { return groups_.position(unit); };
  std::ranges::sort(ancestors_.reached, {}, position);
  std::ranges::sort(descendants_.reached, {}, position);
  positions_.clear();
  std::ranges::merge(ancestors_.reached | std::views::transform(position),
                     descendants_.reached | std::views::transform(position), std::back_inserter(positions_));
  auto next = positions_.begin();
  for (const Side* side : {&ancestors_, &descendants_}) {
    for (const NodeId each : side->reached) groups_.position(each) = *next++;
  }
}

}  // namespace hlofuse
