#include "hlofuse/fusion/prepare.h"

#include "hlofuse/fusion/facts/hero.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/narrow_floats.h"

namespace hlofuse {
namespace {

// Whether XLA would have rewritten the instruction by the time that it fuses.
bool IsGoneBeforeFusion(InstructionView instruction, const Device& device) {
  switch (instruction->opcode()) {
    case Opcode::kConvolution:
    case Opcode::kDot:
    case Opcode::kReshape:
    case Opcode::kSelectAndScatter:
    case Opcode::kTopK:
      return true;
    case Opcode::kCall:
      return IsInlineableCall(*instruction);
    case Opcode::kGather:
    case Opcode::kScatter:
      return !HasSimpleWindows(instruction);
    case Opcode::kReduce: {
      const std::optional<Hero> hero = AsHero(instruction, device);
      if (hero && !hero->race_free) return true;
      break;
    }
    case Opcode::kCopy:
      return false;
    default:
      break;
  }
  const OpCategory category = Category(instruction->opcode());
  return (category == OpCategory::kElementwise || category == OpCategory::kIndexing) &&
         !instruction->shape().has_default_layout;
}

}  // namespace

std::string_view Name(Stage stage) {
  return stage == Stage::kOptimized ? "optimized" : stage == Stage::kUnoptimized ? "unoptimized" : "pre-fusion";
}

Stage DetectStage(const Module& module, const Target& target) {
  const std::vector<Launcher> launchers = FindLaunchers(module);
  bool has_bitcast = false;  // Only layout assignment makes these.
  for (const Launcher& launcher : launchers) {
    for (const Instruction& each : module[launcher.computation].instructions) {
      if (each.opcode() == Opcode::kFusion && each.fusion_kind() != FusionKind::kCustom) return Stage::kOptimized;
      has_bitcast |= each.opcode() == Opcode::kBitcast;
    }
  }
  if (has_bitcast) return Stage::kPreFusion;
  if (HasFloat8Arithmetic(module)) return Stage::kUnoptimized;
  for (const Launcher& launcher : launchers) {
    for (const InstructionId id : module[launcher.computation].ids()) {
      if (IsGoneBeforeFusion({module, {launcher.computation, id}}, target.device())) return Stage::kUnoptimized;
    }
  }
  return Stage::kPreFusion;
}

absl::Status Prepare(Module& module, const Target& target) {
  if (absl::Status status = CheckCanPlanFor(target.device()); !status.ok()) return status;
  if (absl::Status status = InlineCalls(module); !status.ok()) return status;
  WidenFloat8Arithmetic(module);
  NormalizeLayouts(module);
  TurnReshapesIntoBitcasts(module);
  SimplifyGathersAndScatters(module);
  SplitReductions(module, target.device());
  return absl::OkStatus();
}

}  // namespace hlofuse
