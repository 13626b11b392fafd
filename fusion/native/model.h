// Our own emitters as a kernel model. Their matcher needs a whole body, so a group's notes list its members.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/native/group_matcher.h"
#include "hlofuse/fusion/planner/allowance.h"
#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/planner/kernel_model.h"
#include "hlofuse/fusion/xla/model.h"

namespace hlofuse {

class NativeModel final : public KernelModel {
 public:
  // A group that only `xla` takes is left to it, and one that both would lower alike is written as a plain fusion.
  NativeModel(GroupGraph& groups, XlaModel& xla)
      : groups_(groups), graph_(groups.graph()), xla_(xla), matcher_(graph_) {}

  // What a kernel costs before it does any work.
  static int64_t LaunchPricePs();

  Verdict Seed(const Seedling& seedling, OpenGroup& group) override;
  Verdict Match(OpenGroup& group) override;
  Verdict TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged) override;
  std::optional<Verdict> TrySideBySide(OpenGroup& a, OpenGroup& b, std::span<const NodeId> kept,
                                       OpenGroup& merged) override;
  bool CanBeJoined(const OpenGroup& group) const override { return !group.is_free; }
  // Each part of a kernel has a loop of its own.
  int64_t LoopSize(const OpenGroup& /*group*/) const override { return 0; }
  int64_t Registers(const OpenGroup& group) const override;
  Verdict CanReuseBuffers(const Summary& summary, std::span<const BufferReuse> reuses) override;
  void StartPhases() override {
    allowance_.StartComputation(groups_.node_count());
    groups_.UnpinScatteredArrays();
  }
  void Adopt(OpenGroup& group) override;
  std::span<const NodeId> Members(OpenGroup& group) override;
  bool Describe(OpenGroup& group, const Subgraph& nodes, KernelPlan& plan, Cost& cost) override;
  FusionKind KindOf(const OpenGroup& group, const Subgraph& nodes, const KernelPlan& plan) override;

 private:
  // For a group that has its notes.
  Verdict AskMatcher(OpenGroup& group);
  bool ShareWork(const OpenGroup& small, const OpenGroup& large) const;

  GroupGraph& groups_;
  const Graph& graph_;
  XlaModel& xla_;
  native::GroupMatcher matcher_;
  Allowance allowance_{kTuning.body_search};
  std::vector<NodeId> members_;
  std::vector<NodeId> inputs_;
  std::vector<NodeId> roots_;
};

}  // namespace hlofuse
