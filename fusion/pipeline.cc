#include "hlofuse/fusion/pipeline.h"

#include <utility>

#include "hlofuse/fusion/backend/claims.h"
#include "hlofuse/fusion/backend/model.h"
#include "hlofuse/fusion/native/model.h"
#include "hlofuse/fusion/planner/forced.h"
#include "hlofuse/fusion/planner/horizontal.h"
#include "hlofuse/fusion/planner/multi_output.h"
#include "hlofuse/fusion/planner/neighbours.h"
#include "hlofuse/fusion/planner/spills.h"
#include "hlofuse/fusion/planner/vertical.h"
#include "hlofuse/fusion/xla/model.h"

namespace hlofuse {
namespace {

template <void (*kRun)(Moves&)>
void AsPhase(Moves& moves, const Seeded& /*seeded*/) {
  kRun(moves);
}

template <Partners kPartners>
void HorizontalPhase(Moves& moves, const Seeded& seeded) {
  FuseHorizontally(moves, seeded, kPartners);
}

template <typename Model, typename... Arguments>
Model& AddModel(std::vector<std::unique_ptr<KernelModel>>& models, Arguments&&... arguments) {
  return static_cast<Model&>(*models.emplace_back(std::make_unique<Model>(std::forward<Arguments>(arguments)...)));
}

}  // namespace

Pipeline::Pipeline(PlanShard& shard, const PlanOptions& options)
    : shard_(shard),
      groups_(shard.graph),
      summaries_(groups_),
      moves_(groups_, summaries_, MakeModels(), Constraints(options), Deadline(options.deadline)) {
  ListPhases(options);
}

std::vector<KernelModel*> Pipeline::MakeModels() {
  const Target& target = shard_.graph.target();
  if (target.emitters() == Emitters::kXla)
    return {&AddModel<XlaModel>(models_, groups_, summaries_, XlaModel::Repeats::kPriced)};
  // Summaries are much cheaper than whole bodies, so XLA's model still does the bulk.
  auto& xla = AddModel<XlaModel>(models_, groups_, summaries_, XlaModel::Repeats::kLeftToNextModel);
  auto& ours = AddModel<NativeModel>(models_, groups_, xla);
  if (target.backend() == nullptr) return {&xla, &ours};
  return {&xla, &AddModel<BackendModel>(models_, groups_, summaries_, xla, ours, NativeModel::LaunchPricePs())};
}

void Pipeline::ListPhases(const PlanOptions& options) {
  KernelModel* const first = moves_.models().front();
  KernelModel* const last = moves_.models().back();
  phases_ = {{AsPhase<FuseVertically>, first}};
  if (last != first) phases_.push_back({AsPhase<SplitSpillingGroups>, first});
  // What stood between a forced pair may join one of them, so the pairs are tried after each phase that joins.
  phases_.insert(
      phases_.end(),
      {{AsPhase<FuseForcedPairs>, first}, {AsPhase<FuseMultiOutput>, first}, {AsPhase<FuseForcedPairs>, first}});
  if (last != first) phases_.insert(phases_.end(), {{AsPhase<FuseNeighbours>, last}, {AsPhase<FuseForcedPairs>, last}});
  if (!options.horizontal) return;
  phases_.push_back(
      {last != first ? HorizontalPhase<Partners::kAlsoProducersOfScalars> : HorizontalPhase<Partners::kUnrelated>,
       last});
}

void Pipeline::Seed(ComputationId computation) {
  SeedGroups(computation, shard_, moves_);
  moves_.StartComputation();
}

Seeded Pipeline::Run(ComputationId computation) {
  // A backend's own matchers and times may favour any part of a tree.
  const Backend* backend = shard_.graph.backend();
  const bool joins_trees =
      (backend == nullptr || (backend->matchers.empty() && !backend->time_us)) && !moves_.deadline().HasPassed();
  Seeded seeded = SeedGroups(computation, shard_, moves_, {FindClaims(shard_.graph, computation), joins_trees});
  moves_.StartComputation();
  for (const Phase& each : phases_) {
    moves_.Use(*each.model);
    each.run(moves_, seeded);
  }
  return seeded;
}

}  // namespace hlofuse
