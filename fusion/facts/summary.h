// All that matching and pricing need to know of a group of instructions, in a size that follows its inputs and not
// its members.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"

#include "hlofuse/fusion/facts/graph.h"
#include "hlofuse/fusion/facts/hero.h"
#include "hlofuse/fusion/facts/recomputation.h"
#include "hlofuse/fusion/facts/update_window.h"

namespace hlofuse {

// The kinds of path that lead from a value to the roots. They decide whether the value could be a hero.
using Paths = uint8_t;
inline constexpr Paths kUnaryPath = 1;         // Some path has only intermediate ops of one operand.
inline constexpr Paths kIntermediatePath = 2;  // Some path has only intermediate ops.
inline constexpr Paths kOtherPath = 4;         // Some path has another op.
inline constexpr Paths kUncoalescedPath = 8;   // Some path has an op after which warps read with a stride.
inline constexpr Paths kPathsOfRoot = kUnaryPath | kIntermediatePath;

// The paths that take one of `first`, and go on by one of `then`.
constexpr Paths Chain(Paths first, Paths then) {
  return (first & then & kPathsOfRoot) | ((first | then) & (kOtherPath | kUncoalescedPath));
}

// One origin's reading of one input.
struct Access {
  NodeId input;
  NodeId broadcast;  // If the input is read through one, the figures below are the broadcast's own.
  Origin origin = Origin::Roots();
  float utilization = 1;  // Elements read, over the value's size.
  float emissions = 1;
  Paths paths = 0;  // Only their union over an input's accesses means anything.

  // Direct reads sort last. One wide integer compares much faster than three narrow ones.
  __uint128_t key() const {
    return __uint128_t{input.index()} << 64 | uint64_t{broadcast.index()} << 32 | origin.code();
  }
};

struct Root {
  NodeId node;
  NodeId reduce = {};  // The unnested reduce that the root is a unary epilogue of.
  Candidates<NodeId> transposes = {};
  Candidates<NodeId> concatenates = {};  // Left empty if there are several roots, since none could be a hero then.
  // Whether each of the three also feeds an op that is not intermediate.
  bool reduce_feeds_other = false;
  bool transpose_feeds_other = false;
  bool concatenate_feeds_other = false;

  friend bool operator==(const Root&, const Root&) = default;
};

// Counts over the members, each member once.
struct Totals {
  int32_t members = 0;
  int32_t unnested_reduces = 0;
  int32_t large_reduces = 0;
  int32_t scatters = 0;
  int32_t unrolling_hazards = 0;
  int32_t control_edge_ends = 0;
  int32_t widest_concatenate = 0;
  int32_t extra_ops = 0;  // Those that only a backend's matchers take.
  int64_t shared_memory_bytes = 0;

  static Totals Of(const Node& node);
  Totals& operator+=(const Totals& other);
  friend bool operator==(const Totals&, const Totals&) = default;
};

struct Summary {
  std::vector<Access> accesses;        // Sorted by key.
  absl::InlinedVector<Root, 1> roots;  // Sorted by node.
  Totals totals;
  double flops = 0;
  double emissions = 0;  // Of the members.

  std::span<const Access> AccessesOf(NodeId input) const {
    return std::ranges::equal_range(accesses, input, {}, &Access::input);
  }
  bool Reads(NodeId input) const { return std::ranges::binary_search(accesses, input, {}, &Access::input); }

  // Calls `visit` with each input's accesses.
  template <typename Visitor>
  void ForEachInput(Visitor visit) const {
    for (const Access *at = accesses.data(), *end = at + accesses.size(); at != end;) {
      const Access* first = at;
      while (++at != end && at->input == first->input) {
      }
      visit(std::span(first, at));
    }
  }

  // Each replaces what `nodes` holds with a sorted list.
  void ListInputs(std::vector<NodeId>& nodes) const {
    nodes.clear();
    ForEachInput([&](std::span<const Access> reads) { nodes.push_back(reads.front().input); });
  }
  void ListRoots(std::vector<NodeId>& nodes) const {
    nodes.clear();
    for (const Root& each : roots) nodes.push_back(each.node);
  }
};

inline Origin OriginOfOperand(const Graph& graph, NodeId user, size_t position) {
  return Origin::Operand(graph.edge_id(user, position).index());
}

// How many times over an access reads its input.
inline float InputUtilization(const Graph& graph, const Access& access) {
  if (!access.broadcast) return access.utilization;
  return access.utilization * graph[access.broadcast].elements / std::max(1.0F, graph[access.input].elements);
}

// The input that a root overwrites, or none: a scatter's array, or a dynamic-update-slice's if it is in memory.
inline NodeId UpdatedInput(const Graph& graph, const Summary& summary, NodeId root) {
  if (!IsUpdate(graph[root].opcode)) return {};
  const Edge& buffer = graph.edges(root).front();
  return buffer.source && !buffer.broadcast && summary.Reads(buffer.source) ? buffer.source : NodeId();
}

// The node of the root's hero, or none.
NodeId HeroOf(const Graph& graph, const Root& root);

// Makes summaries. It keeps its working memory from one call to the next.
class Summarizer {
 public:
  explicit Summarizer(const Graph& graph) : graph_(graph) {}

  // The plain definition. Both lists are sorted, and each member must lead to a root. Returns the steps taken.
  int64_t Summarize(std::span<const NodeId> members, std::span<const NodeId> roots, Summary& result);

  // The same for the union of two groups that share no member, from their summaries alone. The producer reads
  // nothing of the consumer's; it need not feed the consumer if `keep_roots` is set. Returns false, with `result`
  // unspecified, where only the members can tell.
  bool Merge(const Summary& producer, const Summary& consumer, bool keep_roots, Summary& result);

 private:
  // One in a list of the accesses of a member. The first is unset until some user has been visited.
  struct Pending {
    Access access;
    uint32_t next;
  };

  int64_t SummarizeOne(NodeId member, Summary& result) const;
  const Summary* AsOneOfSeveral(const Summary& summary, Summary& copy) const;
  void MergeDisjoint(const Summary& producer, const Summary& consumer, bool keep_roots, Summary& result);
  // Turns the accesses of a value into the origins of its own index.
  void ResolveBroadcasts(std::span<const Access> accesses);
  std::optional<uint32_t> PositionOf(NodeId node, std::span<const NodeId> members) const;
  void AddPending(uint32_t at, const Access& access);
  // The list holds until the next call.
  std::span<const Access> OriginsOf(size_t at);
  // Returns the number of accesses that it makes.
  int64_t VisitMember(std::span<const NodeId> members, size_t at, bool several_roots, Summary& result);
  void FindHeroes(std::span<const NodeId> members, std::span<const NodeId> roots, Summary& result);
  void SubstituteOrigins(const Summary& producer, Paths paths, float utilization, float emissions);

  const Graph& graph_;
  Summary renamed_producer_;
  Summary renamed_consumer_;
  std::vector<Access> origins_;
  std::vector<Access> gathered_;
  std::vector<Access> of_inputs_;
  IdVector<NodeId, uint32_t> positions_;  // Among the members. The rest are indexed by these.
  std::vector<Pending> first_pending_;
  std::vector<Pending> more_pending_;
  std::vector<Paths> member_paths_;
  std::vector<Root> reached_;
};

}  // namespace hlofuse
