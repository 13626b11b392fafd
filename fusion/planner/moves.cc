#include "hlofuse/fusion/planner/moves.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_set.h"

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/xla/cost.h"
#include "hlofuse/hlo/distinct.h"

namespace hlofuse {
namespace {

// Whether `reader` takes from memory a value that `holder` has a copy of. The holder's own roots do not count.
bool ReadsCopyOf(const OpenGroup& holder, const OpenGroup& reader) {
  return std::ranges::any_of(holder.copied, [&](NodeId each) {
    return reader.summary.Reads(each) &&
           std::ranges::find(holder.summary.roots, each, &Root::node) == holder.summary.roots.end();
  });
}

// The cost model cannot see how slow a large reduction is in one thread, so rules keep reductions out of loops.
Verdict CheckReductions(const OpenGroup& producer, const OpenGroup& consumer, const OpenGroup& merged, bool inlined) {
  if (merged.emitter == Emitter::kCustom) return Allow();  // A backend's matcher answers for its own reductions.
  const int32_t most_before = std::max(producer.summary.totals.large_reduces, consumer.summary.totals.large_reduces);
  if (inlined && merged.summary.totals.large_reduces > most_before) return Refuse(Reason::kTwoLargeReductions);
  if (producer.emitter != Emitter::kReduction) return Allow();
  if (inlined) return AllowIf(merged.emitter == Emitter::kReduction, Reason::kReductionWouldLoop);
  return AllowIf(std::ranges::all_of(producer.summary.roots,
                                     [&](const Root& each) {
                                       return !each.reduce ||
                                              std::ranges::count(merged.summary.roots, each.reduce, &Root::reduce) > 0;
                                     }),
                 Reason::kReductionWouldLoop);
}

// Computing a large array inside its update saves only a launch, and stops that work from joining any other kernel.
Verdict CheckStaysInPlace(const Graph& graph, const OpenGroup& consumer, const OpenGroup& merged) {
  if (consumer.emitter != Emitter::kInPlaceUpdate || merged.emitter == Emitter::kInPlaceUpdate) return Allow();
  const double bytes = graph[consumer.summary.roots.front().node].bytes;
  return AllowIf(StreamingTimePs(bytes, graph.device()) < 2 * kLaunchPs, Reason::kComputesUpdatedBuffer);
}

// Op by op, each step of repeating a producer under a broadcast looks cheaper than a launch. Our own emitters can often
// keep it on chip instead, so the choice is left until it can be priced whole, and for them.
Verdict CheckRepeatsLittle(const Graph& graph, const OpenGroup& producer, const OpenGroup& consumer,
                           const OpenGroup& merged) {
  constexpr double kLittleNs = 50;
  if (!graph.is_native()) return Allow();
  const Device& device = graph.device();
  const double flops_per_ns = 2 * static_cast<double>(device.fpus_per_core * device.core_count) * device.clock_ghz;
  const double repeated = merged.summary.flops - 2 * producer.summary.flops - consumer.summary.flops;
  if (repeated <= kLittleNs * flops_per_ns) return Allow();
  return RefuseRepeatedWork(merged.summary.flops, producer.summary.flops + consumer.summary.flops);
}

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
  allowance_.StartComputation(groups_.node_count());
  order_.StartComputation();
  is_native_ = false;
  if (constraints_.empty()) return;
  for (const NodeId unit : groups_.nodes()) {
    if (!groups_.is_group(unit)) continue;
    members_.clear();
    groups_.CollectMembers(groups_.group(unit).summary, members_);
    groups_.group(unit).marks = constraints_.Of(groups_.graph(), members_);
  }
}

void Moves::GoNative() {
  is_native_ = true;
  native_.StartComputation();
  for (const NodeId unit : groups_.nodes()) {
    if (groups_.is_group(unit)) native_.Adopt(groups_.group(unit));
  }
}

bool Moves::CanBeJoined(NodeId unit) {
  if (!groups_.is_group(unit)) return false;
  const OpenGroup& group = groups_.group(unit);
  if (group.scatters()) return false;
  return is_native_ ? !group.is_free() : group.native == nullptr && group.emitter != Emitter::kInPlaceUpdate;
}

int64_t Moves::LoopSize(NodeId unit) {
  if (is_native_) return 0;
  const Graph& graph = groups_.graph();
  const Root& root = groups_.group(unit).summary.roots.front();
  const NodeId hero = HeroOf(graph, root);
  return Output{graph[root.node].instruction, hero ? graph[hero].hero : nullptr}.loop_shape().element_count;
}

Verdict Moves::Afford(double emissions) const {
  const int64_t limit = allowance_.limit();
  return emissions <= static_cast<double>(limit) ? Allow() : Refuse(Reason::kSearchLimit, limit);
}

void Moves::Summarize(std::span<const NodeId> members, std::span<const NodeId> roots, Summary& result) {
  allowance_.Spend(groups_.summarizer().Summarize(members, roots, result));
}

Verdict Moves::CanBeInlined(NodeId producer) {
  const OpenGroup& group = groups_.group(producer);
  if (group.summary.roots.size() > 1) return Refuse(Reason::kAlreadyMultiOutput);
  if (group.scatters()) return Refuse(Reason::kScatterAsProducer);
  return AllowIf(group.summary.totals.control_edge_ends == 0, Reason::kControlEdge);
}

void Moves::SummarizeFromMembers(const Summary& producer, const Summary& consumer, std::span<const NodeId> kept,
                                 Summary& result) {
  members_.clear();
  groups_.CollectMembers(producer, members_);
  groups_.CollectMembers(consumer, members_);
  roots_.assign(kept.begin(), kept.end());
  for (const Root& each : consumer.roots) roots_.push_back(each.node);
  std::ranges::sort(roots_);
  SortDistinct(members_);
  Summarize(members_, roots_, result);
}

Verdict Moves::UniteMarks(const OpenGroup& a, const OpenGroup& b, OpenGroup& merged) const {
  if (constraints_.Forbids(a.marks, b.marks)) return Refuse(Reason::kForbidden);
  merged.marks = a.marks | b.marks;
  merged.copied.clear();
  std::ranges::set_union(a.copied, b.copied, std::back_inserter(merged.copied));
  return Allow();
}

Verdict Moves::TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged) {
  const Verdict matched = MatchMerge(producer, consumer, kept, merged);
  return matched && groups_.has_overwrites() ? native_.CheckOverwrites(merged.summary) : matched;
}

Verdict Moves::MatchMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged) {
  if (Verdict allowed = UniteMarks(producer, consumer, merged); !allowed) return allowed;
  if (is_native_) return native_.TryMerge(producer, consumer, kept, merged);
  if (producer.native != nullptr || consumer.native != nullptr) return Refuse(Reason::kNoEmitter);
  const bool overlap = merged.copied.size() < producer.copied.size() + consumer.copied.size() ||
                       ReadsCopyOf(producer, consumer) || ReadsCopyOf(consumer, producer);
  const bool keeps_some = !kept.empty() && kept.size() < producer.summary.roots.size();
  if (overlap || keeps_some ||
      !groups_.summarizer().Merge(producer.summary, consumer.summary, !kept.empty(), merged.summary)) {
    if (Verdict affordable = Afford(producer.summary.emissions + consumer.summary.emissions); !affordable)
      return affordable;
    SummarizeFromMembers(producer.summary, consumer.summary, kept, merged.summary);
  }
  if (Verdict little = CheckRepeatsLittle(groups_.graph(), producer, consumer, merged); !little) return little;
  if (Verdict matched = MatchAndPrice(groups_.graph(), merged, plan_); !matched) return matched;
  if (Verdict in_place = CheckStaysInPlace(groups_.graph(), consumer, merged); !in_place) return in_place;
  return CheckReductions(producer, consumer, merged, kept.empty());
}

Verdict Moves::TryPair(NodeId a, NodeId b, OpenGroup& merged) {
  OpenGroup& first = groups_.group(a);
  OpenGroup& second = groups_.group(b);
  first.summary.ListRoots(kept_);
  if (!is_native_) return TryMerge(first, second, kept_, merged);
  const Verdict allowed = UniteMarks(first, second, merged);
  if (!allowed) return allowed;
  const Verdict paired = native_.TryPair(first, second, kept_, merged);
  // Parts that the matcher was not asked about stay as they are.
  const bool may_have_changed = paired && groups_.has_overwrites() && merged.native->outcome != nullptr;
  return may_have_changed ? native_.CheckOverwrites(merged.summary) : paired;
}

Verdict Moves::TryCut(NodeId unit, std::span<const NodeId> roots, NodeId stop, Piece& piece) {
  const Summary& whole = groups_.group(unit).summary;
  if (Verdict affordable = Afford(whole.emissions); !affordable) return affordable;
  groups_.CollectMembers(whole, roots, stop, piece.members);
  std::ranges::sort(piece.members);
  Summarize(piece.members, roots, piece.group.summary);
  piece.group.marks = constraints_.Of(groups_.graph(), piece.members);
  return MatchAndPrice(groups_.graph(), piece.group, plan_);
}

void Moves::Store(NodeId value, Piece& own, std::span<const NodeId> holders, std::span<Piece> rests) {
  const auto inherit_copies = [&](NodeId holder, Piece& piece) {
    piece.group.copied.clear();
    std::ranges::set_intersection(groups_.group(holder).copied, piece.members, std::back_inserter(piece.group.copied));
  };
  inherit_copies(holders.front(), own);
  if (groups_.was_copied(value)) own.group.copied.pop_back();  // The value itself.
  for (size_t at = 0; at < holders.size(); ++at) {
    inherit_copies(holders[at], rests[at]);
    members_.clear();
    std::ranges::set_intersection(own.members, rests[at].members, std::back_inserter(members_));
    for (const NodeId shared : members_) {
      groups_.MarkCopy(shared, own.group);
      groups_.MarkCopy(shared, rests[at].group);
    }
    std::swap(groups_.group(holders[at]), rests[at].group);
  }
  groups_.Revive(value, own.group);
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
