#include "hlofuse/fusion/planner/group_graph.h"

#include <algorithm>
#include <utility>

#include "hlofuse/fusion/kernel/cost.h"
#include "hlofuse/fusion/kernel/match.h"

namespace hlofuse {

void GroupGraph::StartComputation(size_t expected_nodes) {
  first_node_ = graph_.size();
  units_.clear();
  groups_.clear();
  user_links_.clear();
  control_links_.clear();
  units_.reserve(expected_nodes);
  groups_.reserve(expected_nodes);
  user_links_.reserve(2 * expected_nodes);
}

void GroupGraph::AddUser(NodeId value, NodeId user) {
  user_links_.push_back({user, at(value).users});
  at(value).users = static_cast<uint32_t>(user_links_.size() - 1);
}

void GroupGraph::AddInstruction(NodeId node) {
  at(node).alive = true;
  at(node).position = node.index();
  for (const Edge& each : graph_.edges(node)) {
    AddUser(each.operand, node);
    Pin(each.operand);
  }
}

Verdict GroupGraph::AddGroup(std::span<const NodeId> members, std::span<const NodeId> roots) {
  OpenGroup& added = groups_.emplace_back();
  summarizer_.Summarize(members, roots, added.summary);
  const Verdict verdict = Match(graph_, added.summary, plan_);
  if (!verdict) {
    groups_.pop_back();
    return verdict;
  }
  added.emitter = plan_.emitter();
  added.time_ps = EstimateCost(graph_, added.summary, plan_).time_ps;
  Grow();
  const NodeId unit = roots.back();
  for (const NodeId each : roots.first(roots.size() - 1)) at(each).merged_into = unit;
  at(unit).alive = true;
  at(unit).group = static_cast<uint32_t>(groups_.size() - 1);
  at(unit).position = unit.index();
  added.summary.ForEachInput([&](std::span<const Access> accesses) { AddUser(accesses.front().input, unit); });
  return verdict;
}

void GroupGraph::AddControlEdge(NodeId earlier, NodeId later) {
  for (const NodeId end : {earlier, later}) {
    control_links_.push_back({earlier, later, at(end).control_edges});
    at(end).control_edges = static_cast<uint32_t>(control_links_.size() - 1);
  }
}

uint32_t GroupGraph::NewStamp() {
  if (stamps_.size() < units_.size()) stamps_.resize(units_.size());
  return ++stamp_;
}

void GroupGraph::CollectUsers(NodeId value, std::vector<NodeId>& users) {
  users.clear();
  const uint32_t stamp = NewStamp();
  for (uint32_t* link = &at(value).users; *link != kNone;) {
    UserLink& each = user_links_[*link];
    each.user = ResolveUser(value, each.user);
    if (!each.user || std::exchange(stamps_[index(each.user)], stamp) == stamp) {
      *link = each.next;
    } else {
      users.push_back(each.user);
      link = &each.next;
    }
  }
}

bool GroupGraph::HasUserOtherThan(NodeId value, NodeId unit) {
  auto is_that_unit = [&](NodeId user) { return user == unit; };
  return is_pinned(value) || !ForEachUser(value, is_that_unit);
}

void GroupGraph::CollectMembers(const Summary& summary, std::vector<NodeId>& members) {
  const uint32_t stamp = NewStamp();
  for (const Access& each : summary.accesses) stamps_[index(each.input)] = stamp;
  const auto reach = [&](NodeId node) {
    if (node && std::exchange(stamps_[index(node)], stamp) != stamp) members.push_back(node);
  };
  size_t next = members.size();
  for (const Root& each : summary.roots) reach(each.node);
  while (next < members.size()) {
    for (const Edge& each : graph_.edges(members[next++])) reach(each.source);
  }
}

void GroupGraph::MarkCopy(NodeId value, OpenGroup& holder) {
  at(value).copied = true;
  const auto* place = std::ranges::lower_bound(holder.copied, value);
  if (place == holder.copied.end() || *place != value) holder.copied.insert(place, value);
}

void GroupGraph::CopyInto(NodeId producer, NodeId consumer, OpenGroup& merged) {
  const Summary& before = group(consumer).summary;
  group(producer).summary.ForEachInput([&](std::span<const Access> accesses) {
    const NodeId input = accesses.front().input;
    if (!before.Reads(input)) AddUser(input, consumer);
  });
  std::swap(group(consumer), merged);
}

void GroupGraph::MoveInto(NodeId producer, NodeId consumer, OpenGroup& merged) {
  Unit& gone = at(producer);
  gone.alive = false;
  gone.merged_into = consumer;
  for (uint32_t link = gone.control_edges; link != kNone;) {
    const uint32_t next = std::exchange(control_links_[link].next, at(consumer).control_edges);
    at(consumer).control_edges = std::exchange(link, next);
  }
  std::swap(group(consumer), merged);
  group(producer) = {};
}

}  // namespace hlofuse
