// Merges and prices groups for our own emitters.
//
// Their matcher needs a whole body, so a native group lists its members. Of its summary only the inputs, the roots and
// the totals mean anything, and XLA's matcher cannot be asked about it again.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/native/group_matcher.h"
#include "hlofuse/fusion/planner/allowance.h"
#include "hlofuse/fusion/planner/group_graph.h"

namespace hlofuse {

Verdict RefuseRepeatedWork(double merged_operations, double operations_apart);

class NativeMoves {
 public:
  explicit NativeMoves(GroupGraph& groups) : groups_(groups), graph_(groups.graph()), matcher_(graph_) {}

  void StartComputation() { allowance_.StartComputation(groups_.node_count()); }

  // Makes a group of members that XLA's emitters do not take. The members are without their views.
  Verdict Seed(std::span<const NodeId> members, std::span<const NodeId> roots, OpenGroup& group);
  // Gives a group of XLA's the price that it has under our emitters.
  void Adopt(OpenGroup& group);

  struct Appraisal {
    int64_t price_ps = 0;
    int64_t registers_per_thread = 0;
  };
  // What Adopt would find, without adopting. A group that the matcher refuses has a prohibitive price.
  Appraisal Appraise(const Summary& summary);

  // `kept` are the producer's roots that stay roots.
  Verdict TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged);
  // The same for two groups with no path between them. Where their parts would stay as they are, no matcher is asked.
  Verdict TryPair(OpenGroup& a, OpenGroup& b, std::span<const NodeId> kept, OpenGroup& merged);

  // Refuses a kernel that could not write its roots into the buffers which GroupGraph::AddOverwrite gave them.
  Verdict CheckOverwrites(const Summary& summary);

  // The matcher's own word on the group.
  const native::Outcome& Settle(OpenGroup& group);

 private:
  std::span<const NodeId> Members(OpenGroup& group);
  // Matches and prices a group whose summary is complete.
  Verdict Match(OpenGroup& group);
  bool ShareWork(const OpenGroup& small, const OpenGroup& large) const;

  GroupGraph& groups_;
  const Graph& graph_;
  native::GroupMatcher matcher_;
  // For the bodies that trials write out, in members.
  Allowance allowance_{/*least=*/64, /*most=*/kMaxCodeSize, /*credit_per_node=*/32};
  std::vector<NodeId> inputs_;
  std::vector<NodeId> roots_;
};

}  // namespace hlofuse
