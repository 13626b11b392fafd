// A backend on top of a model that judges whole bodies. Its matchers are asked first, and it has the last word on which
// emitters exist and what a kernel costs. Over XLA's model alone, Match and EstimateCost ask it themselves.
//
// A group that the model beneath does not have is kept without notes, and can only grow into one that a matcher takes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/planner/kernel_model.h"
#include "hlofuse/fusion/planner/summary_merger.h"

namespace hlofuse {

class BackendModel final : public KernelModel {
 public:
  // `by_summary` is the model that asks the matchers. `launch_price_ps` is what `beneath` charges for a launch.
  BackendModel(GroupGraph& groups, SummaryMerger& summaries, KernelModel& by_summary, KernelModel& beneath,
               int64_t launch_price_ps)
      : graph_(groups.graph()),
        summaries_(summaries),
        by_summary_(by_summary),
        beneath_(beneath),
        launch_price_ps_(launch_price_ps) {}

  Verdict Seed(const Seedling& seedling, OpenGroup& group) override;
  Verdict Match(OpenGroup& group) override;
  Verdict TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged) override;
  std::optional<Verdict> TrySideBySide(OpenGroup& a, OpenGroup& b, std::span<const NodeId> kept,
                                       OpenGroup& merged) override;
  bool CanBeJoined(const OpenGroup& group) const override { return beneath_.CanBeJoined(group); }
  int64_t LoopSize(const OpenGroup& group) const override { return beneath_.LoopSize(group); }
  int64_t Registers(const OpenGroup& group) const override { return OwnerOf(group).Registers(group); }
  void StartPhases() override { beneath_.StartPhases(); }
  void Adopt(OpenGroup& group) override;
  std::span<const NodeId> Members(OpenGroup& group) override { return OwnerOf(group).Members(group); }
  bool Describe(OpenGroup& group, const Subgraph& nodes, KernelPlan& plan, Cost& cost) override;
  FusionKind KindOf(const OpenGroup& group, const Subgraph& nodes, const KernelPlan& plan) override {
    return OwnerOf(group).KindOf(group, nodes, plan);
  }

 private:
  KernelModel& OwnerOf(const OpenGroup& group) const { return group.notes == nullptr ? by_summary_ : beneath_; }
  // Drops the group's notes, and prices its launch as the model beneath would.
  Verdict MatchBySummary(OpenGroup& group);
  // Passes on what the model beneath has said of the group, with the backend's removals and times.
  Verdict Review(const Verdict& beneath, OpenGroup& group);

  const Graph& graph_;
  SummaryMerger& summaries_;
  KernelModel& by_summary_;
  KernelModel& beneath_;
  int64_t launch_price_ps_;
  std::vector<NodeId> inputs_;
  std::vector<NodeId> roots_;
};

}  // namespace hlofuse
