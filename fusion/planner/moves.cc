#include "hlofuse/fusion/planner/moves.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_set.h"

#include "hlofuse/fusion/facts/budget.h"

namespace hlofuse {
namespace {

// Gives up, and says no, after as many nodes as a kernel can hold.
bool DependsOn(const Graph& graph, NodeId user, NodeId value) {
  absl::flat_hash_set<NodeId> seen;
  std::vector<NodeId> stack = {user};
  while (!stack.empty() && std::ssize(seen) <= kMaxCodeSize) {
    const NodeId node = stack.back();
    stack.pop_back();
    for (const Edge& each : graph.edges(node)) {
      if (each.operand == value) return true;
      if (each.operand > value && seen.insert(each.operand).second) stack.push_back(each.operand);
    }
  }
  return false;
}

}  // namespace

void Moves::StartComputation() {
  summaries_.StartComputation();
  order_.StartComputation();
  model_ = models_.front();
  if (constraints_.empty()) return;
  for (const NodeId unit : groups_.nodes()) {
    if (!groups_.is_group(unit)) continue;
    groups_.CollectMembers(groups_.group(unit).summary, members_);
    groups_.group(unit).marks = constraints_.Of(groups_.graph(), members_);
  }
}

void Moves::Use(KernelModel& model) {
  if (std::exchange(model_, &model) == &model) return;
  model.StartPhases();
  for (const NodeId unit : groups_.nodes()) {
    if (groups_.is_group(unit)) model.Adopt(groups_.group(unit));
  }
}

Verdict Moves::CanBeInlined(NodeId producer) {
  const OpenGroup& group = groups_.group(producer);
  if (group.summary.roots.size() > 1) return Refuse(Reason::kAlreadyMultiOutput);
  if (group.scatters()) return Refuse(Reason::kScatterAsProducer);
  return AllowIf(group.summary.totals.control_edge_ends == 0, Reason::kControlEdge);
}

Verdict Moves::UniteMarks(const OpenGroup& a, const OpenGroup& b, OpenGroup& merged) const {
  if (constraints_.Forbids(a.marks, b.marks)) return Refuse(Reason::kForbidden);
  merged.marks = a.marks | b.marks;
  if (!merged.copied.empty()) merged.copied.erase(merged.copied.begin(), merged.copied.end());  // Keeps its memory.
  if (!a.copied.empty() || !b.copied.empty())
    std::ranges::set_union(a.copied, b.copied, std::back_inserter(merged.copied));
  return Allow();
}

Verdict Moves::CheckOverwrites(const Summary& summary) {
  std::vector<NodeId> inputs;
  summary.ListInputs(inputs);
  std::vector<BufferReuse> reuses;
  size_t result = 0;
  for (const Root& root : summary.roots) {
    for (const NodeId old : groups_.OverwrittenBy(root.node)) {
      if (std::ranges::binary_search(summary.roots, old, {}, &Root::node))
        return Refuse(Reason::kComputesUpdatedBuffer);
      if (summary.Reads(old))
        reuses.push_back({static_cast<size_t>(std::ranges::lower_bound(inputs, old) - inputs.begin()), result});
    }
    result += std::max<size_t>(1, groups_.graph()[root.node].shape().elements.size());
  }
  return reuses.empty() ? Allow() : last_model().CanReuseBuffers(summary, reuses);
}

Verdict Moves::AskModel(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged) {
  const Verdict matched = model_->TryMerge(producer, consumer, kept, merged);
  return matched && groups_.has_overwrites() ? CheckOverwrites(merged.summary) : matched;
}

Verdict Moves::TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged) {
  if (Verdict allowed = UniteMarks(producer, consumer, merged); !allowed) return allowed;
  return AskModel(producer, consumer, kept, merged);
}

Verdict Moves::TryPair(NodeId a, NodeId b, OpenGroup& merged) {
  OpenGroup& first = groups_.group(a);
  OpenGroup& second = groups_.group(b);
  first.summary.ListRoots(kept_);
  if (Verdict allowed = UniteMarks(first, second, merged); !allowed) return allowed;
  const std::optional<Verdict> side_by_side = model_->TrySideBySide(first, second, kept_, merged);
  return side_by_side ? *side_by_side : AskModel(first, second, kept_, merged);
}

Verdict Moves::TryCut(NodeId unit, std::span<const NodeId> roots, NodeId stop, Piece& piece) {
  if (Verdict cut = summaries_.Cut(groups_.group(unit).summary, roots, stop, piece); !cut) return cut;
  piece.group.marks = constraints_.Of(groups_.graph(), piece.members);
  return model_->Match(piece.group);
}

void Moves::Store(NodeId unit, NodeId value, Piece& before, Piece& after) {
  for (Piece* piece : {&before, &after}) {
    piece->group.copied.clear();
    std::ranges::set_intersection(groups_.group(unit).copied, piece->members, std::back_inserter(piece->group.copied));
  }
  members_.clear();
  std::ranges::set_intersection(before.members, after.members, std::back_inserter(members_));
  for (const NodeId shared : members_) {
    groups_.MarkCopy(shared, before.group);
    groups_.MarkCopy(shared, after.group);
  }
  std::swap(groups_.group(unit), after.group);
  groups_.Revive(value, before.group);
}

Verdict Moves::TryInline(NodeId producer, NodeId consumer, OpenGroup& merged) {
  const auto is_gone_by_then = [&](const Access& each) {
    const NodeId writer = groups_.OverwriterOf(each.input);
    return writer && groups_.position(groups_.UnitOf(writer)) < groups_.position(consumer);
  };
  if (groups_.has_overwrites() && std::ranges::any_of(groups_.group(producer).summary.accesses, is_gone_by_then))
    return Refuse(Reason::kReadsUpdatedBuffer);
  return TryMerge(groups_.group(producer), groups_.group(consumer), {}, merged);
}

// Inside a kernel nothing but data orders two instructions.
Verdict Moves::CheckControlEdges(NodeId earlier, NodeId later) {
  const bool ordered = groups_.AllControlEdgesFrom(earlier, [&](NodeId from, NodeId to) {
    return groups_.UnitOf(to) != later || DependsOn(groups_.graph(), to, from);
  });
  return AllowIf(ordered, Reason::kControlEdge);
}

Verdict Moves::TryJoin(NodeId a, NodeId b, OpenGroup& merged) {
  if (groups_.position(a) > groups_.position(b)) std::swap(a, b);
  if (Verdict acyclic = order_.CanMerge(a, b); !acyclic) return acyclic;
  return TryJoinNeighbours(a, b, merged);
}

Verdict Moves::TryJoinNeighbours(NodeId earlier, NodeId later, OpenGroup& merged) {
  if (Verdict control = CheckControlEdges(earlier, later); !control) return control;
  OpenGroup& producer = groups_.group(earlier);
  OpenGroup& consumer = groups_.group(later);
  kept_.clear();
  for (const Root& each : producer.summary.roots) {
    if (!consumer.summary.Reads(each.node) || groups_.HasUserOtherThan(each.node, later)) kept_.push_back(each.node);
  }
  return TryMerge(producer, consumer, kept_, merged);
}

NodeId Moves::Join(NodeId a, NodeId b, OpenGroup& merged) {
  if (groups_.position(a) > groups_.position(b)) std::swap(a, b);
  order_.MakeRoom(a, b);
  groups_.MoveInto(a, b, merged);
  return b;
}

}  // namespace hlofuse
