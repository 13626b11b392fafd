// Turns one computation's kernels back into the planner's groups, and asks the planner's moves about pairs of them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "hlofuse/fusion/explain/dataflow.h"
#include "hlofuse/fusion/kernels.h"
#include "hlofuse/fusion/pipeline.h"
#include "hlofuse/fusion/planner/moves.h"
#include "hlofuse/fusion/planner/plan_details.h"
#include "hlofuse/hlo/call_graph.h"

namespace hlofuse {

class Judge {
 public:
  Judge(const Module& module, const Target& target, std::span<const NamedPair> forbidden);
  ~Judge();

  // Forgets the last computation. `kernels` are this one's.
  void Start(const Launcher& launcher, std::span<const Kernel> kernels);

  // Null if the instruction is no kernel.
  const Kernel* KernelAt(InstructionId id) const { return kernels_[id]; }
  // Null if the planner would leave the kernel alone.
  const Summary* SummaryAt(InstructionId id) { return units_[id] ? &groups_.group(units_[id]).summary : nullptr; }
  const Dataflow& flow() const { return flow_; }
  GroupGraph& groups() { return groups_; }

  // Why the instruction can share a kernel with nothing, if that is so.
  Verdict CanMergeAtAll(InstructionId id) const;
  // `a` comes first. Never allows: a merge that is legal is reported with its prices. A control edge is
  // blamed only if the two would be merged without any.
  Verdict WhyApart(InstructionId a, InstructionId b);

 private:
  struct Unordered;

  Verdict FirstRefusal(InstructionId a, InstructionId b);
  // The judge of the same computation without its control edges.
  Judge& WithoutControlEdges();
  // To the planner, plumbing that no kernel can hold is a third instruction like any other. Users know it by name.
  Verdict NamePlumbing(InstructionId a, InstructionId b, const Verdict& otherwise);

  Target target_;
  std::vector<NamedPair> forbidden_;
  PlanShard shard_;
  Pipeline pipeline_;
  Moves& moves_ = pipeline_.moves();
  GroupGraph& groups_ = moves_.groups();
  Launcher launcher_{};
  Dataflow flow_;
  IdVector<InstructionId, const Kernel*> kernels_;
  IdVector<InstructionId, NodeId> units_;
  OpenGroup merged_;
  std::span<const Kernel> kernel_list_;
  std::unique_ptr<Unordered> unordered_;  // Made when it is first needed.
};

}  // namespace hlofuse
