// XLA's emitters as a kernel model. It judges a group by its summary alone, which is what makes it fast.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/planner/kernel_model.h"
#include "hlofuse/fusion/planner/summary_merger.h"

namespace hlofuse {

FusionKind FusionKindOf(Emitter xla_emitter);

class XlaModel final : public KernelModel {
 public:
  // What becomes of a merge that repeats much of its producer's work.
  enum class Repeats : uint8_t { kPriced, kLeftToNextModel };

  XlaModel(GroupGraph& groups, SummaryMerger& summaries, Repeats repeats)
      : groups_(groups), graph_(groups.graph()), summaries_(summaries), repeats_(repeats) {}

  Verdict Seed(const Seedling& seedling, OpenGroup& group) override;
  Verdict Match(OpenGroup& group) override;
  Verdict TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged) override;
  bool CanBeJoined(const OpenGroup& group) const override {
    return !group.scatters() && group.notes == nullptr && group.emitter != Emitter::kInPlaceUpdate;
  }
  int64_t LoopSize(const OpenGroup& group) const override;
  std::span<const NodeId> Members(OpenGroup& group) override;
  bool Describe(OpenGroup& group, const Subgraph& nodes, KernelPlan& plan, Cost& cost) override;
  FusionKind KindOf(const OpenGroup& group, const Subgraph& nodes, const KernelPlan& plan) override;

  // The emitter that XLA would give a group of another model's, if it would take it.
  std::optional<Emitter> EmitterFor(const OpenGroup& group, const Subgraph& nodes);

 private:
  GroupGraph& groups_;
  const Graph& graph_;
  SummaryMerger& summaries_;
  Repeats repeats_;
  KernelPlan plan_;
  Summary summary_;
  std::vector<NodeId> members_;
};

}  // namespace hlofuse
