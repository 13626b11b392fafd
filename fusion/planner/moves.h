// The planner's moves, each as a trial that says whether it is legal and what the new kernel would cost.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "hlofuse/fusion/planner/constraints.h"
#include "hlofuse/fusion/planner/deadline.h"
#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/planner/kernel_model.h"
#include "hlofuse/fusion/planner/order.h"
#include "hlofuse/fusion/planner/summary_merger.h"
#include "hlofuse/fusion/verdict.h"

namespace hlofuse {

class Moves {
 public:
  // `models` are in the order in which the phases use them.
  Moves(GroupGraph& groups, SummaryMerger& summaries, std::vector<KernelModel*> models, Constraints constraints,
        Deadline deadline)
      : groups_(groups),
        summaries_(summaries),
        models_(std::move(models)),
        constraints_(std::move(constraints)),
        deadline_(deadline),
        order_(groups) {}

  GroupGraph& groups() const { return groups_; }
  const Constraints& constraints() const { return constraints_; }
  Deadline& deadline() { return deadline_; }

  Order& order() { return order_; }
  std::span<KernelModel* const> models() const { return models_; }
  // That of the kernels which will be emitted.
  KernelModel& last_model() const { return *models_.back(); }

  // To be called once the computation's groups are seeded. The first model then judges the trials.
  void StartComputation();
  // Hands the groups and the trials on to a later model.
  void Use(KernelModel& model);

  // Whether the unit is a group that can be one output of several. Only those of equal loop size can be joined.
  bool CanBeJoined(NodeId unit) { return groups_.is_group(unit) && model_->CanBeJoined(groups_.group(unit)); }
  int64_t LoopSize(NodeId unit) { return model_->LoopSize(groups_.group(unit)); }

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
  // Carries out two such cuts, at a value of which there is no copy: `before` writes it, and the unit becomes `after`.
  // Users are then stale until GroupGraph::RebuildUsers.
  void Store(NodeId unit, NodeId value, Piece& before, Piece& after);

 private:
  // `kept` are the producer's roots that stay roots.
  Verdict TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged);
  Verdict AskModel(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged);
  Verdict UniteMarks(const OpenGroup& a, const OpenGroup& b, OpenGroup& merged) const;
  // Refuses a kernel that could not write its roots into the buffers which GroupGraph::AddOverwrite gave them.
  Verdict CheckOverwrites(const Summary& summary);
  Verdict CheckControlEdges(NodeId earlier, NodeId later);

  GroupGraph& groups_;
  SummaryMerger& summaries_;
  std::vector<KernelModel*> models_;
  KernelModel* model_ = models_.front();
  Constraints constraints_;
  Deadline deadline_;
  Order order_;
  std::vector<NodeId> members_;
  std::vector<NodeId> kept_;
};

}  // namespace hlofuse
