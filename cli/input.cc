#include "cli/input.h"

#include <utility>

#include "cli/files.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/parser.h"

namespace hlofuse::cli {
namespace {

// XLA has turned these into library calls, or inlined them, by the time that it fuses.
bool IsGoneBeforeFusion(Opcode opcode) {
  return opcode == Opcode::kCall || opcode == Opcode::kConvolution || opcode == Opcode::kDot || opcode == Opcode::kReshape ||
         opcode == Opcode::kSelectAndScatter || opcode == Opcode::kTopK;
}

}  // namespace

absl::StatusOr<Input> LoadInput(const Options& options) {
  absl::StatusOr<Device> device = FindDevice(options.device);
  if (!device.ok()) return device.status();
  absl::StatusOr<std::string> text = ReadFile(options.input);
  if (!text.ok()) return text.status();
  absl::StatusOr<Module> module = Parse(*std::move(text), options.input == "-" ? "<stdin>" : options.input);
  // Only these messages bring their own file name and line.
  if (!module.ok()) return absl::DataLossError(module.status().message());
  return Input{*std::move(module), Target::Xla(*std::move(device))};
}

Stage StageOf(const Module& module, const Options& options) {
  if (options.stage != Stage::kDetect) return options.stage;
  bool has_early_op = false;
  bool has_bitcast = false;  // Only layout assignment makes these.
  for (const Launcher& launcher : FindLaunchers(module)) {
    for (const Instruction& each : module[launcher.computation].instructions) {
      if (each.opcode() == Opcode::kFusion && each.fusion_kind() != FusionKind::kCustom) return Stage::kOptimized;
      has_early_op |= IsGoneBeforeFusion(each.opcode());
      has_bitcast |= each.opcode() == Opcode::kBitcast;
    }
  }
  return has_early_op && !has_bitcast ? Stage::kUnoptimized : Stage::kPreFusion;
}

std::string_view Name(Stage stage) {
  return stage == Stage::kOptimized ? "optimized" : stage == Stage::kUnoptimized ? "unoptimized" : "pre-fusion";
}

}  // namespace hlofuse::cli
