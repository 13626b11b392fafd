#include "hlofuse/fusion/facts/summary.h"

#include <functional>
#include <limits>
#include <ranges>

namespace hlofuse {
namespace {

constexpr uint32_t kEndOfList = std::numeric_limits<uint32_t>::max();

constexpr auto kByKey = [](const Access& a, const Access& b) { return a.key() < b.key(); };

// An origin's figures are its own, so equal keys differ at most in their paths.
void SortAndJoin(std::vector<Access>& accesses) {
  if (accesses.size() < 2) return;
  if (accesses.size() > 2) {
    std::ranges::sort(accesses, kByKey);
  } else if (kByKey(accesses.back(), accesses.front())) {
    std::swap(accesses.front(), accesses.back());
  }
  auto kept = accesses.begin();
  for (const Access& each : accesses) {
    if (each.key() == kept->key()) {
      kept->paths |= each.paths;
    } else {
      *++kept = each;
    }
  }
  accesses.erase(kept + 1, accesses.end());
}

Paths PathsAlong(const Node& user, const Edge& edge) {
  if (user.breaks_coalescing) return kOtherPath | kUncoalescedPath;
  if (!user.intermediate || edge.broadcast) return kOtherPath;
  return user.operand_count == 1 ? kPathsOfRoot : kIntermediatePath;
}

// How many leading operands a node tiles, if these paths make it a hero.
size_t TiledHeroOperands(const Node& node, Paths paths) {
  if (node.hero == nullptr || (paths & kOtherPath) != 0) return 0;
  if (node.hero->emitter == Emitter::kReduction) return (paths & kUnaryPath) != 0 ? node.operand_count / 2 : 0;
  return node.hero->emitter == Emitter::kTranspose ? 1 : 0;
}

bool MayHaveTiledHero(const Root& root) { return root.reduce || !root.transposes.empty(); }

// The node as a root, with itself as the only would-be hero, if it is one.
Root AsRoot(const Node& node, NodeId id, Paths paths) {
  const bool feeds_other = (paths & kOtherPath) != 0;
  if (node.opcode == Opcode::kConcatenate)
    return {.node = id, .concatenates = {id}, .concatenate_feeds_other = feeds_other};
  if (node.hero == nullptr) return {.node = id};
  if (node.hero->emitter == Emitter::kTranspose)
    return {.node = id, .transposes = {id}, .transpose_feeds_other = feeds_other};
  return {.node = id, .reduce = id, .reduce_feeds_other = feeds_other};
}

// Gives `root` the would-be heroes of a value that reaches it by `paths`.
void Inherit(const Root& from, Paths paths, Root& root) {
  const bool other = (paths & kOtherPath) != 0;
  if ((paths & kUnaryPath) != 0) {
    root.reduce = from.reduce;
    root.reduce_feeds_other = from.reduce && (from.reduce_feeds_other || other);
  }
  if ((paths & kIntermediatePath) == 0) return;
  const auto inherit = [other](const Candidates<NodeId>& found, bool found_feeds_other, Candidates<NodeId>& into,
                               bool& feeds_other) {
    if (found.empty()) return;
    into.Add(found);
    feeds_other = into.only && (feeds_other || found_feeds_other || other);
  };
  inherit(from.transposes, from.transpose_feeds_other, root.transposes, root.transpose_feeds_other);
  inherit(from.concatenates, from.concatenate_feeds_other, root.concatenates, root.concatenate_feeds_other);
}

void ForgetConcatenatesIfSeveralRoots(Summary& summary) {
  if (summary.roots.size() == 1) return;
  for (Root& each : summary.roots) {
    each.concatenates = {};
    each.concatenate_feeds_other = false;
  }
}

struct Demand {
  float utilization = 0;
  float emissions = 0;
  Paths paths = 0;
};

Demand Total(std::span<const Access> origins) {
  Demand total;
  for (const Access& each : origins) {
    total.utilization += each.utilization;
    total.emissions += each.emissions;
    total.paths |= each.paths;
  }
  return {Saturated(total.utilization), Saturated(total.emissions), total.paths};
}

const Access kRootAccess{.input = {}, .broadcast = {}, .paths = kPathsOfRoot};

}  // namespace

Totals Totals::Of(const Node& node) {
  const bool is_unnested = node.hero != nullptr && node.hero->emitter == Emitter::kReduction;
  return {.members = 1,
          .unnested_reduces = is_unnested ? 1 : 0,
          .large_reduces = node.large_reduce ? 1 : 0,
          .scatters = node.opcode == Opcode::kScatter ? 1 : 0,
          .unrolling_hazards = node.prevents_unrolling ? 1 : 0,
          .control_edge_ends = node.has_control_edge ? 1 : 0,
          .widest_concatenate = node.opcode == Opcode::kConcatenate ? static_cast<int32_t>(node.operand_count) : 0,
          .extra_ops = node.is_extra_op || node.is_claimed ? 1 : 0,
          .shared_memory_bytes = node.hero != nullptr ? node.hero->shared_memory_bytes : 0};
}

Totals& Totals::operator+=(const Totals& other) {
  members += other.members;
  unnested_reduces += other.unnested_reduces;
  large_reduces += other.large_reduces;
  scatters += other.scatters;
  unrolling_hazards += other.unrolling_hazards;
  control_edge_ends += other.control_edge_ends;
  widest_concatenate = std::max(widest_concatenate, other.widest_concatenate);
  extra_ops += other.extra_ops;
  shared_memory_bytes += other.shared_memory_bytes;
  return *this;
}

NodeId HeroOf(const Graph& graph, const Root& root) {
  if (root.transposes.only && (!root.transpose_feeds_other || root.transposes.only == root.node))
    return root.transposes.only;
  if (root.concatenates.only && !root.concatenate_feeds_other) {
    return graph[root.concatenates.only].hero != nullptr ? root.concatenates.only : NodeId();
  }
  return root.reduce && (root.reduce == root.node || graph[root.reduce].hero->race_free) ? root.reduce : NodeId();
}

void Summarizer::ResolveBroadcasts(std::span<const Access> accesses) {
  origins_.clear();
  for (const Access& each : accesses) {
    if (!each.broadcast) {
      origins_.push_back(each);
      continue;
    }
    const Origin origin = Origin::SharedAt(each.broadcast.index());
    if (origins_.empty() || origins_.back().origin != origin) origins_.push_back({{}, {}, origin, 0, 0, kOtherPath});
    origins_.back().utilization += InputUtilization(graph_, each);
    origins_.back().emissions += each.emissions;
    origins_.back().paths |= each.paths;
  }
}

// Every instruction starts as a group of its own, so this case is spelled out.
int64_t Summarizer::SummarizeOne(NodeId member, Summary& result) const {
  const Node& node = graph_[member];
  const std::span<const Edge> edges = graph_.edges(member);
  result.totals = Totals::Of(node);
  result.flops = node.flops;
  result.emissions = 1;
  result.roots.clear();
  result.roots.push_back(AsRoot(node, member, kPathsOfRoot));
  result.accesses.clear();
  result.accesses.reserve(edges.size());
  for (size_t position = 0; position < edges.size(); ++position) {
    const Edge& edge = edges[position];
    if (!edge.source) continue;
    const Origin origin = node.keeps_index ? Origin::Roots() : OriginOfOperand(graph_, member, position);
    result.accesses.push_back({edge.source, edge.broadcast, origin, edge.utilization, 1, PathsAlong(node, edge)});
  }
  SortAndJoin(result.accesses);
  return std::ssize(edges);
}

// Flattened, as it is hot and made of small calls.
[[gnu::flatten]] int64_t Summarizer::Summarize(std::span<const NodeId> members, std::span<const NodeId> roots,
                                               Summary& result) {
  if (members.size() == 1) return SummarizeOne(members.front(), result);
  result.totals = {};
  result.flops = result.emissions = 0;
  if (positions_.size() < graph_.size()) positions_.resize(graph_.size() + graph_.size() / 2);
  for (uint32_t at = 0; at < members.size(); ++at) positions_[members[at]] = at;
  first_pending_.assign(members.size(), {{}, kEndOfList});
  more_pending_.clear();
  of_inputs_.clear();
  member_paths_.resize(members.size());
  for (const NodeId each : roots) first_pending_[positions_[each]].access = {.input = each, .paths = kPathsOfRoot};

  // Users come first, so that each member's accesses are complete when its turn comes.
  int64_t steps = std::ssize(members);
  for (size_t at = members.size(); at-- > 0;) steps += VisitMember(members, at, roots.size() > 1, result);
  result.accesses.assign(of_inputs_.rbegin(), of_inputs_.rend());  // They are then nearly sorted.
  SortAndJoin(result.accesses);
  FindHeroes(members, roots, result);
  return steps;
}

std::optional<uint32_t> Summarizer::PositionOf(NodeId node, std::span<const NodeId> members) const {
  if (!node) return std::nullopt;
  const uint32_t at = positions_[node];  // Stale if the node is no member.
  return at < members.size() && members[at] == node ? std::optional(at) : std::nullopt;
}

inline void Summarizer::AddPending(uint32_t at, const Access& access) {
  Pending& first = first_pending_[at];
  if (!first.access.input) {
    first.access = access;
  } else if (first.access.key() == access.key()) {
    first.access.paths |= access.paths;
  } else {
    more_pending_.push_back({access, first.next});
    first.next = static_cast<uint32_t>(more_pending_.size() - 1);
  }
}

inline std::span<const Access> Summarizer::OriginsOf(size_t at) {
  const Pending& first = first_pending_[at];
  if (first.next == kEndOfList && !first.access.broadcast) return {&first.access, first.access.input ? 1U : 0U};
  gathered_.assign(1, first.access);
  for (uint32_t next = first.next; next != kEndOfList; next = more_pending_[next].next)
    gathered_.push_back(more_pending_[next].access);
  SortAndJoin(gathered_);
  ResolveBroadcasts(gathered_);
  return origins_;
}

inline int64_t Summarizer::VisitMember(std::span<const NodeId> members, size_t at, bool several_roots,
                                       Summary& result) {
  const Node& node = graph_[members[at]];
  const std::span<const Access> origins = OriginsOf(at);
  const Demand demand = Total(origins);
  member_paths_[at] = demand.paths;
  if (node.keeps_index && !node.has_control_edge && !node.is_claimed) {
    ++result.totals.members;
  } else {
    result.totals += Totals::Of(node);
  }
  result.flops += double{demand.utilization} * node.flops;
  result.emissions += demand.emissions;

  // In a kernel with several outputs, a hero reads its operands at the index at which the others are computed.
  const size_t operands_in_step = several_roots ? TiledHeroOperands(node, demand.paths) : 0;
  const std::span<const Edge> edges = graph_.edges(members[at]);
  int64_t count = 0;
  for (size_t position = 0; position < edges.size(); ++position) {
    const Edge& edge = edges[position];
    if (!edge.source) continue;
    const std::optional<uint32_t> source_at = PositionOf(edge.source, members);
    const Paths paths = Chain(PathsAlong(node, edge), demand.paths);
    const auto read = [&](Origin origin, float utilization, float emissions) {
      const Access access{edge.source, edge.broadcast, origin, utilization, emissions, paths};
      source_at ? AddPending(*source_at, access) : of_inputs_.push_back(access);
      ++count;
    };
    if (node.keeps_index) {
      for (const Access& each : origins) read(each.origin, each.utilization, each.emissions);
    } else if (position < operands_in_step) {
      read(Origin::Roots(), 1, 1);
    } else {
      read(OriginOfOperand(graph_, members[at], position), Saturated(demand.utilization * edge.utilization),
           demand.emissions);
    }
  }
  return count;
}

void Summarizer::FindHeroes(std::span<const NodeId> members, std::span<const NodeId> roots, Summary& result) {
  // Nothing before the first would-be hero can reach one.
  const auto may_be_hero = [&](NodeId each) {
    return graph_[each].hero != nullptr || graph_[each].opcode == Opcode::kConcatenate;
  };
  const auto first = static_cast<size_t>(std::ranges::find_if(members, may_be_hero) - members.begin());
  reached_.clear();
  for (size_t at = first; at < members.size(); ++at) {
    const Node& node = graph_[members[at]];
    Root reached = AsRoot(node, members[at], member_paths_[at]);
    for (const Edge& edge : node.intermediate ? graph_.edges(members[at]) : std::span<const Edge>()) {
      if (const std::optional<uint32_t> source = PositionOf(edge.source, members); source && *source >= first)
        Inherit(reached_[*source - first], PathsAlong(node, edge), reached);
    }
    reached_.push_back(reached);
  }
  result.roots.clear();
  for (const NodeId each : roots)
    result.roots.push_back(positions_[each] < first ? Root{each} : reached_[positions_[each] - first]);
  ForgetConcatenatesIfSeveralRoots(result);
}

// Fills `gathered_` with the producer's accesses, as they are once `origins_` take the place of its root's origin.
void Summarizer::SubstituteOrigins(const Summary& producer, Paths paths, float utilization, float emissions) {
  gathered_.clear();
  for (const Access& each : producer.accesses) {
    const Paths chained = Chain(each.paths, paths);
    if (each.origin != Origin::Roots()) {
      gathered_.push_back({each.input, each.broadcast, each.origin, Saturated(each.utilization * utilization),
                           Saturated(each.emissions * emissions), chained});
      continue;
    }
    for (const Access& outer : origins_) {
      gathered_.push_back({each.input, each.broadcast, outer.origin, outer.utilization, outer.emissions, chained});
    }
  }
  if (std::ranges::adjacent_find(gathered_, std::not_fn(kByKey)) != gathered_.end()) SortAndJoin(gathered_);
}

// A lone hero's operand changes its origin when the hero gains company. For a plain reduce that is a mere renaming,
// since nothing ahead of it can have the roots' origin already. Null for any other hero.
const Summary* Summarizer::AsOneOfSeveral(const Summary& summary, Summary& copy) const {
  const Root& root = summary.roots.front();
  if (summary.roots.size() > 1 || !MayHaveTiledHero(root)) return &summary;
  if (!root.reduce || graph_[root.reduce].operand_count != 2 || graph_.edges(root.reduce).back().source) return nullptr;
  copy = summary;
  const Origin renamed = OriginOfOperand(graph_, root.reduce, 0);
  for (Access& each : copy.accesses) each.origin = each.origin == renamed ? Origin::Roots() : each.origin;
  SortAndJoin(copy.accesses);
  return &copy;
}

// Flattened, as it is hot and made of small calls.
[[gnu::flatten]] bool Summarizer::Merge(const Summary& producer, const Summary& consumer, bool keep_roots,
                                        Summary& result) {
  const bool feeds =
      producer.roots.size() == 1
          ? !keep_roots || consumer.Reads(producer.roots.front().node)
          : std::ranges::any_of(producer.roots, [&](const Root& each) { return consumer.Reads(each.node); });
  if (feeds && producer.roots.size() > 1) return false;
  // An input's paths are not kept for each root, so they cannot say which root a hero would go to.
  if (feeds && (keep_roots || consumer.roots.size() > 1) && MayHaveTiledHero(producer.roots.front())) return false;
  const Summary* first = keep_roots ? AsOneOfSeveral(producer, renamed_producer_) : &producer;
  const Summary* second = keep_roots ? AsOneOfSeveral(consumer, renamed_consumer_) : &consumer;
  if (first == nullptr || second == nullptr) return false;
  MergeDisjoint(*first, *second, keep_roots, result);
  return true;
}

void Summarizer::MergeDisjoint(const Summary& producer, const Summary& consumer, bool keep_roots, Summary& result) {
  const Root& root = producer.roots.front();
  const std::span<const Access> uses = consumer.AccessesOf(root.node);
  ResolveBroadcasts(uses);
  if (keep_roots) {
    const auto shared = std::ranges::find(origins_, Origin::Roots(), &Access::origin);
    (shared != origins_.end() ? *shared : origins_.emplace_back(kRootAccess)).paths |= kPathsOfRoot;
  }
  const Demand demand = Total(origins_);
  SubstituteOrigins(producer, demand.paths, demand.utilization, demand.emissions);

  const Access* const first_use = uses.data();
  result.accesses.resize(consumer.accesses.size() - uses.size() + gathered_.size());
  Access* out = result.accesses.data();
  auto next = gathered_.begin();
  for (const std::span<const Access> others :
       {std::span(consumer.accesses.data(), first_use),
        std::span(first_use + uses.size(), consumer.accesses.data() + consumer.accesses.size())}) {
    for (const Access& each : others) {
      for (; next != gathered_.end() && kByKey(*next, each); ++next) *out++ = *next;
      *out = each;
      if (next != gathered_.end() && next->key() == each.key()) out->paths |= next++->paths;
      ++out;
    }
  }
  result.accesses.resize(static_cast<size_t>(std::copy(next, gathered_.end(), out) - result.accesses.data()));

  result.totals = consumer.totals;
  result.totals += producer.totals;
  result.flops = consumer.flops + demand.utilization * producer.flops;
  result.emissions = consumer.emissions + demand.emissions * producer.emissions;
  if (keep_roots) {
    result.roots.resize(consumer.roots.size() + producer.roots.size());
    std::ranges::merge(consumer.roots, producer.roots, result.roots.begin(), {}, &Root::node, &Root::node);
    ForgetConcatenatesIfSeveralRoots(result);
  } else if (consumer.roots.size() == 1) {
    if (result.roots.size() != 1) result.roots.resize(1);
    Inherit(root, demand.paths, result.roots.front() = consumer.roots.front());
  } else {
    result.roots = consumer.roots;
  }
}

}  // namespace hlofuse
