// What a target means to the planner: a list of phases, each with the kernel model that it asks.
#pragma once

#include <memory>
#include <vector>

#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/planner/kernel_model.h"
#include "hlofuse/fusion/planner/moves.h"
#include "hlofuse/fusion/planner/plan_details.h"
#include "hlofuse/fusion/planner/seed.h"
#include "hlofuse/fusion/planner/summary_merger.h"

namespace hlofuse {

class Pipeline {
 public:
  // For the target of the shard's graph.
  explicit Pipeline(PlanShard& shard, const PlanOptions& options = {});

  Moves& moves() { return moves_; }

  // Makes groups of the computation's instructions and fusions as they stand.
  void Seed(ComputationId computation);
  // Seeds it, with the backend's claims, and runs the phases.
  Seeded Run(ComputationId computation);

 private:
  struct Phase {
    void (*run)(Moves&, const Seeded&);
    KernelModel* model;
  };

  std::vector<KernelModel*> MakeModels();
  void ListPhases(const PlanOptions& options);

  PlanShard& shard_;
  GroupGraph groups_;
  SummaryMerger summaries_;
  std::vector<std::unique_ptr<KernelModel>> models_;
  Moves moves_;
  std::vector<Phase> phases_;
};

}  // namespace hlofuse
