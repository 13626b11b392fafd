#include "hlofuse/fusion/plan.h"

#include <utility>

#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/planner/moves.h"
#include "hlofuse/fusion/planner/multi_output.h"
#include "hlofuse/fusion/planner/plan_writer.h"
#include "hlofuse/fusion/planner/seed.h"
#include "hlofuse/fusion/planner/vertical.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

absl::Status CheckDevice(const Device& device) {
  const bool complete = device.core_count > 0 && device.fpus_per_core > 0 && device.threads_per_core > 0 && device.warp_size > 0 &&
                        device.bandwidth_bytes_per_s > 0 && device.clock_ghz > 0;
  return complete ? absl::OkStatus() : InvalidInput("device '", device.id, "' lacks its cores, warp size, bandwidth or clock");
}

}  // namespace

std::span<const Group> Plan::groups() const { return details_->groups; }

absl::StatusOr<Plan> PlanFusion(const Module& module, const Target& target) {
  if (absl::Status status = CheckDevice(target.device()); !status.ok()) return status;
  auto plan = std::make_shared<PlanDetails>(module, target.device());
  GroupGraph groups(plan->graph);
  Moves moves(groups);
  PlanWriter writer(groups, *plan);
  for (const Launcher& launcher : FindLaunchers(module)) {
    if (!launcher.can_fuse) continue;
    const NodeId root = SeedGroups(launcher.computation, *plan, groups);
    FuseVertically(moves);
    FuseMultiOutput(moves);
    writer.Record(launcher.computation, root);
  }
  return Plan(std::move(plan));
}

absl::StatusOr<Module> Fuse(Module module, const Target& target) {
  EliminateDeadCode(module);
  EliminateCommonSubexpressions(module);
  SplitWideConcatenates(module);
  const absl::StatusOr<Plan> plan = PlanFusion(module, target);
  if (!plan.ok()) return plan.status();
  return Apply(module, *plan);
}

}  // namespace hlofuse
