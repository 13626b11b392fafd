#include <string>
#include <string_view>

#include "hlofuse/fusion/explain.h"
#include "hlofuse/fusion/fusibility.h"
#include "hlofuse/fusion/kernels.h"
#include "hlofuse/fusion/memory.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/fusion/prepare.h"
#include "hlofuse/fusion/scheduled/replan.h"
#include "hlofuse/fusion/step/dot_operands.h"
#include "hlofuse/fusion/step/memory_profile.h"
#include "hlofuse/fusion/step/sharding/partition.h"
#include "hlofuse/fusion/step/step.h"
#include "hlofuse/hlo/parser.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/transposes.h"
#include "hlofuse/hlo/passes/trip_counts.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verifier.h"
#include "tests/fuzz/targets.h"

namespace hlofuse {
namespace {

absl::Status CheckStillValid(const Module& module, std::string_view step) {
  absl::Status status = Verify(module);
  if (status.ok()) status = Parse(Print(module)).status();
  return status.ok() ? status : absl::InternalError(Concat("after ", step, ": ", status.message()));
}

void AskPredicates(const Module& module, const Device& device) {
  for (const InstructionId id : module[module.entry()].ids()) {
    const InstructionView consumer(module, {module.entry(), id});
    IsInputFusible(consumer, device).Message();
    IsFusibleAsMultiOutputFusionRoot(consumer, device).Message();
    IsProducerMultiOutputFusible(consumer).Message();
    for (const InstructionId operand : consumer->operands()) {
      const InstructionView producer = consumer.sibling(operand);
      ShapesCompatibleForMultiOutputFusion(producer, consumer, device).Message();
      FusionFitsInBudget(consumer, producer, device, Pairing::kConsumerAndProducer).Message();
      ShouldFuseInPlaceOp(producer, consumer).Message();
    }
  }
}

absl::Status CheckKernelsAndBoundaries(const Module& module, const Target& target) {
  EstimatePeakMemoryBytes(module);
  const KernelList list = ListKernels(module, target);
  for (const Kernel& each : list.kernels) {
    const Instruction& kernel = module[each.instruction];
    const bool is_planned = kernel.opcode() == Opcode::kFusion && kernel.source_offset() == Instruction::kNoSource;
    if (is_planned && !each.verdict)
      return absl::InternalError(Concat("no matcher takes '", kernel.name(), "': ", each.verdict.Message()));
  }
  const Audit audit = AuditKernels(module, target, list);
  for (const Boundary& each : audit.boundaries) {
    if (Explain(module, target, list, audit, each.producer, each.consumer).verdict)
      return absl::InternalError(Concat("the boundary before '", module[each.consumer].name(), "' has no reason"));
  }
  return absl::OkStatus();
}

absl::Status CheckFusing(const Module& module, const Target& target) {
  absl::StatusOr<Module> fused = Fuse(module, target);
  if (!fused.ok()) return fused.status();
  if (absl::Status status = CheckStillValid(*fused, "fusing"); !status.ok()) return status;
  if (absl::Status status = CheckKernelsAndBoundaries(*fused, target); !status.ok()) return status;
  OutlineCalls(*fused);
  StripDebugInfo(*fused);
  return CheckStillValid(*fused, "outlining");
}

// What a report does to an unoptimized module, and then asks of it.
absl::Status CheckPricing(Module module, const Target& target) {
  if (!InlineCalls(module).ok()) return absl::OkStatus();
  // It may refuse, and then leaves the module as it was.
  if (sharding::AwaitsPartitioning(module)) sharding::PartitionForOneDevice(module).IgnoreError();
  if (absl::Status status = Prepare(module, target); !status.ok()) return status;
  CancelTransposes(module);
  FoldOperandsIntoDots(module);
  InferTripCounts(module);
  if (absl::Status status = CheckStillValid(module, "preparing for a report"); !status.ok()) return status;
  const double step_us = PriceStep(module, target.device(), ListKernels(module, target)).time_us();
  if (step_us >= 0 && ProfileMemory(module).peak_bytes >= 0) return absl::OkStatus();
  return absl::InternalError("the step's time or memory is negative, or no number");
}

// A schedule that is safe stays so.
absl::Status CheckReplanning(const Module& module, const Device& device) {
  if (!scheduled::CheckBuffers(module).ok()) return absl::OkStatus();
  const absl::StatusOr<scheduled::Replanned> replanned = scheduled::Replan(module, device);
  return replanned.ok() ? CheckStillValid(replanned->module, "replanning") : replanned.status();
}

}  // namespace

absl::Status FuzzPlanning(const std::string& text) {
  static const Device device = FindDevice(kDefaultDeviceId).value();
  absl::StatusOr<Module> module = Parse(text);
  if (!module.ok()) return absl::OkStatus();
  const Target xla = Target::Xla(device);
  DetectStage(*module, xla);
  AskPredicates(*module, device);
  // Planning takes any verified module, with or without the passes that usually come first.
  absl::Status status = CheckKernelsAndBoundaries(*module, xla);
  for (const Target& target : {xla, Target::Native(device)}) {
    const absl::StatusOr<Plan> plan = PlanFusion(*module, target);
    if (!plan.ok()) return plan.status();
    const Module applied = Apply(*module, *plan);
    status.Update(CheckStillValid(applied, "applying"));
    if (status.ok()) status = CheckKernelsAndBoundaries(applied, target);
  }
  if (status.ok()) status = CheckReplanning(*module, device);
  if (status.ok()) status = CheckPricing(*module, xla);
  // These two refuse a module that inlining would take past a limit.
  if (!status.ok() || !Defuse(*module).ok() || !Prepare(*module, xla).ok()) return status;
  status = CheckStillValid(*module, "preparing");
  for (const Target& target : {xla, Target::Native(device)}) {
    if (status.ok()) status = CheckFusing(*module, target);
  }
  return status;
}

}  // namespace hlofuse
