#include "hlofuse/fusion/planner/group_graph.h"

#include <algorithm>
#include <utility>

namespace hlofuse {

void GroupGraph::StartComputation(size_t expected_nodes) {
  first_node_ = graph_.size();
  pins_scattered_ = true;
  units_.clear();
  groups_.clear();
  user_links_.clear();
  control_links_.clear();
  overwriters_.clear();
  overwritten_.clear();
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

// Flattened, as it is hot and made of small calls.
[[gnu::flatten]] void GroupGraph::AddGroup(OpenGroup&& group) {
  groups_.push_back(std::move(group));
  Grow();
  const Summary& summary = groups_.back().summary;
  const NodeId unit = summary.roots.back().node;
  for (const Root& each : std::span(summary.roots).first(summary.roots.size() - 1)) at(each.node).merged_into = unit;
  at(unit).alive = true;
  at(unit).group = static_cast<uint32_t>(groups_.size() - 1);
  at(unit).position = unit.index();
  summary.ForEachInput([&](std::span<const Access> accesses) { AddUser(accesses.front().input, unit); });
}

void GroupGraph::AddControlEdge(NodeId earlier, NodeId later) {
  for (const NodeId end : {earlier, later}) {
    control_links_.push_back({earlier, later, at(end).control_edges});
    at(end).control_edges = static_cast<uint32_t>(control_links_.size() - 1);
  }
}

void GroupGraph::AddOverwrite(NodeId old, NodeId writer) {
  Pin(old);
  Pin(writer);
  if (overwriters_.emplace(old, writer).second) overwritten_[writer].push_back(old);
}

NodeId GroupGraph::OverwriterOf(NodeId value) const {
  const auto found = overwriters_.find(value);
  return found == overwriters_.end() ? NodeId() : found->second;
}

std::span<const NodeId> GroupGraph::OverwrittenBy(NodeId writer) const {
  const auto found = overwritten_.find(writer);
  return found == overwritten_.end() ? std::span<const NodeId>() : found->second;
}

bool GroupGraph::AllLaterWriters(NodeId unit, absl::FunctionRef<bool(NodeId)> visit) {
  const auto visit_writer = [&](NodeId value) {
    const NodeId writer = OverwriterOf(value);
    return !writer || UnitOf(writer) == unit || visit(UnitOf(writer));
  };
  if (!is_group(unit))
    return visit_writer(unit) && std::ranges::all_of(graph_.edges(unit), visit_writer, &Edge::operand);
  const Summary& summary = group(unit).summary;
  return std::ranges::all_of(summary.roots, visit_writer, &Root::node) &&
         std::ranges::all_of(summary.accesses, visit_writer, &Access::input);
}

bool GroupGraph::AllEarlierAccessors(NodeId unit, absl::FunctionRef<bool(NodeId)> visit) {
  auto visit_other = [&](NodeId each) { return each == unit || visit(each); };
  const auto visit_accessors = [&](NodeId writer) {
    return std::ranges::all_of(OverwrittenBy(writer),
                               [&](NodeId old) { return visit_other(UnitOf(old)) && AllUsers(old, visit_other); });
  };
  return is_group(unit) ? std::ranges::all_of(group(unit).summary.roots, visit_accessors, &Root::node)
                        : visit_accessors(unit);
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
  return is_pinned(value) || !AllUsers(value, is_that_unit);
}

void GroupGraph::CollectUnitsInOrder(std::vector<NodeId>& units) {
  // Positions are the numbers of this computation's nodes, dealt out in another order.
  units.assign(node_count(), {});
  for (const NodeId node : nodes()) {
    if (is_unit(node)) units[index(NodeId(position(node)))] = node;
  }
  std::erase(units, NodeId());
}

template <GroupGraph::Views kViews, typename Roots>
void GroupGraph::CloseOverOperands(const Summary& summary, const Roots& roots, NodeId stop,
                                   std::vector<NodeId>& members) {
  const uint32_t stamp = NewStamp();
  if (stop) stamps_[index(stop)] = stamp;
  for (const Access& each : summary.accesses) stamps_[index(each.input)] = stamp;
  unvisited_.Reserve(units_.size());
  for (const NodeId each : roots) unvisited_.Push(index(each));
  members.clear();
  unvisited_.Drain(index(roots.back()), [&](size_t at) {
    for (const Edge& each : graph_.edges(members.emplace_back(first_node_ + at))) {
      if (kViews == Views::kWith && each.operand != each.source) {
        unvisited_.Push(index(each.operand));
      } else if (each.source && stamps_[index(each.source)] != stamp) {
        unvisited_.Push(index(each.source));
      }
    }
  });
  std::ranges::reverse(members);
}

void GroupGraph::CollectMembers(const Summary& summary, std::vector<NodeId>& members) {
  CloseOverOperands<Views::kWithout>(summary, summary.roots | std::views::transform(&Root::node), {}, members);
}

void GroupGraph::CollectMembersAndViews(const Summary& summary, std::vector<NodeId>& members) {
  Grow();
  CloseOverOperands<Views::kWith>(summary, summary.roots | std::views::transform(&Root::node), {}, members);
}

void GroupGraph::CollectMembers(const Summary& summary, std::span<const NodeId> roots, NodeId stop,
                                std::vector<NodeId>& members) {
  CloseOverOperands<Views::kWithout>(summary, roots, stop, members);
}

void GroupGraph::Revive(NodeId value, OpenGroup& group) {
  at(value) = {.group = static_cast<uint32_t>(groups_.size()),
               .merged_into = {},
               .position = value.index(),
               .alive = true,
               .copied = true};
  groups_.push_back(std::move(group));
}

void GroupGraph::RebuildUsers() {
  user_links_.clear();
  for (Unit& each : units_) each.users = kNone;
  for (const NodeId unit : nodes()) {
    if (is_group(unit)) {
      group(unit).summary.ForEachInput(
          [&](std::span<const Access> accesses) { AddUser(accesses.front().input, unit); });
    } else if (is_unit(unit)) {
      for (const Edge& each : graph_.edges(unit)) AddUser(each.operand, unit);
    }
  }
}

void GroupGraph::RemoveIfUnusedCopy(NodeId unit) {
  if (!is_group(unit) || group(unit).summary.totals.control_edge_ends > 0) return;
  const auto is_unused = [&](const Root& each) { return was_copied(each.node) && !HasUserOtherThan(each.node, unit); };
  if (std::ranges::all_of(group(unit).summary.roots, is_unused)) at(unit).alive = false;
}

void GroupGraph::RemoveUnusedCopies() {
  for (const NodeId unit : nodes() | std::views::reverse) RemoveIfUnusedCopy(unit);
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

// Flattened, as it is hot and made of small calls.
[[gnu::flatten]] void GroupGraph::MoveInto(NodeId producer, NodeId consumer, OpenGroup& merged) {
  Unit& gone = at(producer);
  gone.alive = false;
  gone.merged_into = consumer;
  for (uint32_t link = gone.control_edges; link != kNone;) {
    const uint32_t next = std::exchange(control_links_[link].next, at(consumer).control_edges);
    at(consumer).control_edges = std::exchange(link, next);
  }
  std::swap(group(consumer), merged);
  group(producer) = {};  // Its lists would otherwise add up to the square of a kernel's roots.
}

}  // namespace hlofuse
