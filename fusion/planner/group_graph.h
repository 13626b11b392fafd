// The groups of one computation while they are being merged, and the edges between them.
//
// A unit is a group or an instruction outside all groups: something that will be one instruction of the result. It
// is named by the node that it started from. A group lists no members. They are the nodes between its roots and its
// inputs, so copying a group into another costs no more than merging their summaries.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"

#include "hlofuse/fusion/facts/graph.h"
#include "hlofuse/fusion/facts/summary.h"
#include "hlofuse/fusion/planner/descending_queue.h"
#include "hlofuse/fusion/planner/open_group.h"

namespace hlofuse {

class GroupGraph {
 public:
  explicit GroupGraph(Graph& graph) : graph_(graph), summarizer_(graph) {}

  Graph& graph() const { return graph_; }
  Summarizer& summarizer() { return summarizer_; }

  // Forgets the last computation. Nodes that the graph gains from here on are the next one's.
  void StartComputation(size_t expected_nodes);
  auto nodes() const { return Ids<NodeId>(graph_.size()) | std::views::drop(first_node_); }
  size_t node_count() const { return graph_.size() - first_node_; }
  // A node's number within the computation, for side tables.
  size_t index(NodeId node) const { return node.index() - first_node_; }

  // Makes room for the nodes that the graph has gained.
  void Grow() { units_.resize(node_count()); }
  void AddInstruction(NodeId node);
  // Named by its last root.
  void AddGroup(OpenGroup&& group);
  void AddControlEdge(NodeId earlier, NodeId later);
  // Records that a value is needed outside all groups.
  void Pin(NodeId value) { at(value).pinned = true; }
  // Likewise for a scatter's array, until a model comes that can compute it in the scatter's kernel.
  void PinScatteredArray(NodeId value) { at(value).scattered = true; }
  void UnpinScatteredArrays() { pins_scattered_ = false; }
  // Records that `writer` goes into the buffer of `old`, and pins both. Whichever units come to write and to read
  // `old` are then predecessors of the writer's.
  void AddOverwrite(NodeId old, NodeId writer);

  bool has_overwrites() const { return !overwriters_.empty(); }
  // None if the value keeps its buffer.
  NodeId OverwriterOf(NodeId value) const;
  std::span<const NodeId> OverwrittenBy(NodeId writer) const;
  bool has_control_edges() const { return !control_links_.empty(); }
  bool is_unit(NodeId node) const { return at(node).alive; }
  bool is_group(NodeId unit) const { return at(unit).alive && at(unit).group != kNone; }
  // Whether the unit is a group, and not merely a bitcast or the like that could have joined one.
  bool is_kernel(NodeId unit) const { return is_group(unit) && !groups_[at(unit).group].is_free; }
  bool is_pinned(NodeId value) const { return at(value).pinned || (at(value).scattered && pins_scattered_); }
  bool was_copied(NodeId value) const { return at(value).copied; }
  OpenGroup& group(NodeId unit) { return groups_[at(unit).group]; }
  // The unit that writes a value, or that a unit was merged into.
  NodeId UnitOf(NodeId node) {
    while (const NodeId next = at(node).merged_into) {
      if (const NodeId after = at(next).merged_into) at(node).merged_into = after;
      node = next;
    }
    return node;
  }
  // Positions are distinct, and each unit's is larger than its predecessors'.
  uint32_t& position(NodeId unit) { return at(unit).position; }

  bool IsInMemory(NodeId value) {
    const NodeId unit = UnitOf(value);
    if (!is_group(unit)) return is_unit(value);
    const auto& roots = group(unit).summary.roots;
    return roots.size() == 1 ? roots.front().node == value : std::ranges::binary_search(roots, value, {}, &Root::node);
  }
  // The distinct units that read a value from memory.
  void CollectUsers(NodeId value, std::vector<NodeId>& users);
  bool HasUserOtherThan(NodeId value, NodeId unit);
  void CollectUnitsInOrder(std::vector<NodeId>& units);
  // Each of these replaces what `members` holds with a sorted list. The first leaves out the views.
  void CollectMembers(const Summary& summary, std::vector<NodeId>& members);
  void CollectMembersAndViews(const Summary& summary, std::vector<NodeId>& members);
  // Those members that `roots` need, if `stop` is taken as given.
  void CollectMembers(const Summary& summary, std::span<const NodeId> roots, NodeId stop, std::vector<NodeId>& members);

  // A unit may be visited more than once.
  template <typename Visitor>
  void ForEachPredecessor(NodeId unit, Visitor visit) {
    AllPredecessors(unit, [&](NodeId each) {
      visit(each);
      return true;
    });
  }
  // These stop, and return false, when `visit` does.
  template <typename Visitor>
  bool AllSuccessors(NodeId unit, Visitor visit);
  template <typename Visitor>
  bool AllPredecessors(NodeId unit, Visitor visit);
  // Visits the two instructions of each control edge that leaves the unit.
  template <typename Visitor>
  bool AllControlEdgesFrom(NodeId unit, Visitor visit);

  // Each of these puts `merged` in the consumer's place, and leaves the old group in `merged` for its memory.
  // The producer stays as it is.
  void CopyInto(NodeId producer, NodeId consumer, OpenGroup& merged);
  // The producer ceases to be a unit.
  void MoveInto(NodeId producer, NodeId consumer, OpenGroup& merged);
  // Records that `holder` computes `value`, and that another group does too.
  void MarkCopy(NodeId value, OpenGroup& holder);
  // Makes a value that was merged away a group again. Users are then stale until RebuildUsers.
  void Revive(NodeId value, OpenGroup& group);
  void RebuildUsers();
  // Removes the unit if it is a group whose every user has come to compute its values for itself.
  void RemoveIfUnusedCopy(NodeId unit);
  void RemoveUnusedCopies();

 private:
  static constexpr uint32_t kNone = ~uint32_t{0};

  enum class Views : uint8_t { kWith, kWithout };
  struct Unit {
    uint32_t group = kNone;
    NodeId merged_into;
    uint32_t position = 0;
    uint32_t users = kNone;          // Of the node's value. Merges leave these stale, and readers resolve them.
    uint32_t control_edges = kNone;  // Both those that enter and those that leave.
    bool alive = false;
    bool pinned = false;
    bool scattered = false;
    bool copied = false;
  };
  struct UserLink {
    NodeId user;
    uint32_t next;
  };
  struct ControlLink {
    NodeId earlier;
    NodeId later;
    uint32_t next;
  };

  Unit& at(NodeId node) { return units_[index(node)]; }
  const Unit& at(NodeId node) const { return units_[index(node)]; }
  void AddUser(NodeId value, NodeId user);
  // The unit behind a link of the value's, or none if that no longer reads the value from memory.
  NodeId ResolveUser(NodeId value, NodeId user) {
    const NodeId unit = UnitOf(user);
    if (!is_unit(unit) || unit == UnitOf(value)) return {};
    return was_copied(value) && is_group(unit) && !group(unit).summary.Reads(value) ? NodeId() : unit;
  }
  template <typename Visitor>
  bool AllUsers(NodeId value, Visitor& visit);
  bool AllLaterWriters(NodeId unit, absl::FunctionRef<bool(NodeId)> visit);
  bool AllEarlierAccessors(NodeId unit, absl::FunctionRef<bool(NodeId)> visit);

  uint32_t NewStamp() {
    if (stamps_.size() < units_.size()) stamps_.resize(units_.size());
    return ++stamp_;
  }
  template <Views kViews, typename Roots>
  void CloseOverOperands(const Summary& summary, const Roots& roots, NodeId stop, std::vector<NodeId>& members);

  Graph& graph_;
  Summarizer summarizer_;
  size_t first_node_ = 0;
  std::vector<Unit> units_;
  std::vector<OpenGroup> groups_;
  std::vector<UserLink> user_links_;
  std::vector<ControlLink> control_links_;
  absl::flat_hash_map<NodeId, NodeId> overwriters_;
  absl::flat_hash_map<NodeId, std::vector<NodeId>> overwritten_;
  std::vector<uint32_t> stamps_;
  uint32_t stamp_ = 0;
  DescendingQueue unvisited_;
  bool pins_scattered_ = true;
};

template <typename Visitor>
bool GroupGraph::AllUsers(NodeId value, Visitor& visit) {
  for (uint32_t* link = &at(value).users; *link != kNone;) {
    UserLink& each = user_links_[*link];
    const NodeId user = ResolveUser(value, each.user);
    if (!user) {
      *link = each.next;
      continue;
    }
    if (!visit(user)) return false;
    link = &each.next;
  }
  return true;
}

template <typename Visitor>
bool GroupGraph::AllControlEdgesFrom(NodeId unit, Visitor visit) {
  for (uint32_t link = at(unit).control_edges; link != kNone; link = control_links_[link].next) {
    const ControlLink& each = control_links_[link];
    const NodeId later = UnitOf(each.later);
    if (later != unit && is_unit(later) && !visit(each.earlier, each.later)) return false;
  }
  return true;
}

template <typename Visitor>
bool GroupGraph::AllSuccessors(NodeId unit, Visitor visit) {
  if (!AllControlEdgesFrom(unit, [&](NodeId, NodeId later) { return visit(UnitOf(later)); })) return false;
  if (has_overwrites() && !AllLaterWriters(unit, visit)) return false;
  if (!is_group(unit)) return AllUsers(unit, visit);
  return std::ranges::all_of(group(unit).summary.roots, [&](const Root& root) { return AllUsers(root.node, visit); });
}

template <typename Visitor>
bool GroupGraph::AllPredecessors(NodeId unit, Visitor visit) {
  for (uint32_t link = at(unit).control_edges; link != kNone; link = control_links_[link].next) {
    const NodeId earlier = UnitOf(control_links_[link].earlier);
    if (earlier != unit && is_unit(earlier) && !visit(earlier)) return false;
  }
  if (has_overwrites() && !AllEarlierAccessors(unit, visit)) return false;
  if (!is_group(unit)) {
    return std::ranges::all_of(graph_.edges(unit), [&](const Edge& edge) { return visit(UnitOf(edge.operand)); });
  }
  NodeId previous;
  return std::ranges::all_of(group(unit).summary.accesses, [&](const Access& access) {
    return std::exchange(previous, access.input) == access.input || visit(UnitOf(access.input));
  });
}

}  // namespace hlofuse
