#include "hlofuse/fusion/plan.h"

#include <algorithm>
#include <functional>
#include <future>
#include <iterator>
#include <utility>
#include <vector>

#include "hlofuse/fusion/backend/rules.h"
#include "hlofuse/fusion/pipeline.h"
#include "hlofuse/fusion/planner/plan_writer.h"
#include "hlofuse/fusion/takeover/takeover.h"
#include "hlofuse/fusion/tuning.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

// Cuts the list into at most `threads` runs of about equal size.
std::vector<std::span<const ComputationId>> ShareOut(const Module& module, std::span<const ComputationId> computations,
                                                     int threads) {
  size_t left = 0;
  for (const ComputationId each : computations) left += module[each].size();
  std::vector<std::span<const ComputationId>> shares;
  size_t first = 0;
  size_t taken = 0;
  for (size_t at = 0; at < computations.size(); ++at) {
    const size_t size = module[computations[at]].size();
    const auto workers = static_cast<size_t>(std::max(1, threads - static_cast<int>(shares.size())));
    if (workers > 1 && std::min(taken, left) >= kTuning.least_instructions_per_thread &&
        taken + size / 2 > (taken + left) / workers) {
      shares.push_back(computations.subspan(first, at - first));
      first = at;
      taken = 0;
    }
    taken += size;
    left -= size;
  }
  shares.push_back(computations.subspan(first));
  return shares;
}

}  // namespace

void PlanComputations(std::span<const ComputationId> computations, const PlanOptions& options, PlanShard& shard) {
  size_t instructions = 0;
  for (const ComputationId each : computations) instructions += shard.graph.module()[each].size();
  shard.graph.Reserve(instructions);
  Pipeline pipeline(shard, options);
  PlanWriter writer(pipeline.moves(), shard);
  for (const ComputationId each : computations) writer.Record(each, pipeline.Run(each));
  shard.hit_deadline = pipeline.moves().deadline().was_hit();
}

std::span<const Group> Plan::groups() const { return details_->groups; }

std::vector<PlanStep> Plan::Steps(ComputationId computation) const {
  std::vector<PlanStep> steps;
  const Group* first_group = details_->groups.data();
  for (const std::unique_ptr<PlanShard>& shard : details_->shards) {
    const auto found = std::ranges::find(shard->computations, computation, &ComputationSteps::computation);
    for (const Step& each : found == shard->computations.end() ? std::span<const Step>() : found->steps) {
      steps.push_back(each.group == Step::kNoGroup ? PlanStep{.instruction = shard->graph[each.node].ref}
                                                   : PlanStep{.group = first_group + each.group});
    }
    first_group += shard->group_nodes.size();
  }
  return steps;
}

std::span<const std::string> Plan::unknown_names() const { return details_->unknown_names; }

bool Plan::hit_deadline() const { return std::ranges::any_of(details_->shards, &PlanShard::hit_deadline); }

absl::StatusOr<Plan> PlanFusion(const Module& module, const Target& target, const PlanOptions& options) {
  if (absl::Status status = CheckCanPlanFor(target.device()); !status.ok()) return status;
  if (target.backend() != nullptr) {
    if (absl::Status status = CheckBackend(*target.backend()); !status.ok()) return status;
  }
  if (options.forced.size() + options.forbidden.size() > kMaxConstraints)
    return InvalidInput("at most ", kMaxConstraints, " pairs can be forced or forbidden");
  std::vector<ComputationId> computations;
  for (const Launcher& each : FindLaunchers(module)) {
    if (each.can_fuse) computations.push_back(each.computation);
  }
  const WatchedTarget watched(target);
  auto plan = std::make_shared<PlanDetails>();
  std::vector<std::future<void>> work;
  for (const std::span<const ComputationId> share : ShareOut(module, computations, options.threads)) {
    PlanShard& shard = *plan->shards.emplace_back(std::make_unique<PlanShard>(module, watched.target()));
    // The first share waits for the caller's own thread. So does any other, if no thread can be had.
    const std::launch policy = work.empty() ? std::launch::deferred : std::launch::async | std::launch::deferred;
    work.push_back(std::async(policy, PlanComputations, share, std::cref(options), std::ref(shard)));
  }
  for (std::future<void>& each : work) each.get();
  if (absl::Status status = watched.status(); !status.ok()) return status;
  if (!std::ranges::all_of(plan->shards, &PlanShard::is_consistent))
    return absl::FailedPreconditionError("a matcher accepted a group, and later refused it");
  plan->groups = std::move(plan->shards.front()->groups);
  for (const std::unique_ptr<PlanShard>& each : std::span(plan->shards).subspan(1)) {
    std::ranges::move(std::exchange(each->groups, {}), std::back_inserter(plan->groups));
  }
  plan->forbidden = options.forbidden;
  plan->unknown_names = FindUnknownNames(module, options);
  return Plan(std::move(plan));
}

absl::StatusOr<Module> Fuse(Module module, const Target& target, const PlanOptions& options) {
  EliminateDeadCode(module);
  EliminateCommonSubexpressions(module);
  SplitWideConcatenates(module);
  // A backend may have plans of its own for products and loops.
  if (target.emitters() == Emitters::kNative && target.backend() == nullptr && CheckCanPlanFor(target.device()).ok())
    takeover::FuseTakeovers(module, target.device());
  const absl::StatusOr<Plan> plan = PlanFusion(module, target, options);
  if (!plan.ok()) return plan.status();
  return Apply(module, *plan);
}

}  // namespace hlofuse
