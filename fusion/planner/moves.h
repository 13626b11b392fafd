// The planner's moves, each as a trial that says whether it is legal and what the new kernel would cost.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/kernel_plan.h"
#include "hlofuse/fusion/planner/allowance.h"
#include "hlofuse/fusion/planner/constraints.h"
#include "hlofuse/fusion/planner/deadline.h"
#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/planner/native_moves.h"
#include "hlofuse/fusion/planner/order.h"
#include "hlofuse/fusion/verdict.h"

namespace hlofuse {

// A group as a cut would leave it.
struct Piece {
  OpenGroup group;
  std::vector<NodeId> members;  // Sorted.
};

class Moves {
 public:
  explicit Moves(GroupGraph& groups, Constraints constraints = {}, Deadline deadline = {})
      : groups_(groups), constraints_(std::move(constraints)), deadline_(deadline), order_(groups), native_(groups) {}

  GroupGraph& groups() const { return groups_; }
  const Constraints& constraints() const { return constraints_; }
  Deadline& deadline() { return deadline_; }

  Order& order() { return order_; }
  // To be called once the computation's groups are seeded.
  void StartComputation();
  NativeMoves& native() { return native_; }
  // Until the next computation, trials are judged and priced for our own emitters.
  void GoNative();

  // Whether the unit is a group that can be one output of several. Only those of equal loop size can be joined.
  bool CanBeJoined(NodeId unit);
  // Zero for all, where our own emitters are to join them.
  int64_t LoopSize(NodeId unit);
  // Whether the group is of a kind that can be computed inside another, whichever that is.
  Verdict CanBeInlined(NodeId producer);

  // The consumer computes the producer's value for itself. Legal for any number of consumers, unless the producer has
  // a control edge: such a group can only be joined.
  Verdict TryInline(NodeId producer, NodeId consumer, OpenGroup& merged);

  // Two groups, in either order, become one. It writes those of their roots that something else still needs.
  Verdict TryJoin(NodeId a, NodeId b, OpenGroup& merged);
  // Carries out the last TryJoin, and returns the new unit.
  NodeId Join(NodeId a, NodeId b, OpenGroup& merged);

  // As TryJoin, where the caller knows that no third unit lies between the two, and will put them in order itself.
  Verdict TryJoinNeighbours(NodeId earlier, NodeId later, OpenGroup& merged);
  // As TryJoin, for two groups that the caller knows to have no path between them, and will put in order itself.
  Verdict TryPair(NodeId a, NodeId b, OpenGroup& merged);

  // The part of a group that `roots` need if `stop` is read from memory.
  Verdict TryCut(NodeId unit, std::span<const NodeId> roots, NodeId stop, Piece& piece);
  // Carries out such cuts: `own` writes the value, and each holder becomes its rest. Users are then stale until
  // GroupGraph::RebuildUsers.
  void Store(NodeId value, Piece& own, std::span<const NodeId> holders, std::span<Piece> rests);

 private:
  // `kept` are the producer's roots that stay roots.
  Verdict TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged);
  Verdict MatchMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged);
  Verdict UniteMarks(const OpenGroup& a, const OpenGroup& b, OpenGroup& merged) const;
  Verdict Afford(double emissions) const;
  void Summarize(std::span<const NodeId> members, std::span<const NodeId> roots, Summary& result);
  void SummarizeFromMembers(const Summary& producer, const Summary& consumer, std::span<const NodeId> kept,
                            Summary& result);
  Verdict CheckControlEdges(NodeId earlier, NodeId later);

  GroupGraph& groups_;
  Constraints constraints_;
  Deadline deadline_;
  Order order_;
  NativeMoves native_;
  bool is_native_ = false;
  // For summaries that are made from the members, in emitted instructions.
  Allowance allowance_{/*least=*/64, /*most=*/2 * kMaxCodeSize, /*credit_per_node=*/256};
  KernelPlan plan_;
  std::vector<NodeId> members_;
  std::vector<NodeId> roots_;
  std::vector<NodeId> kept_;
};

}  // namespace hlofuse
