// Plans a small network for the device that the argument names, and prints its launches.
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "attention_emitter.h"
#include "matmul_emitter.h"
#include "mirror.h"

#include "hlofuse/fusion/explain.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/fusion/prepare.h"

namespace sample {
namespace {

Network TransformerBlock() {
  Network n;
  const size_t scores = n.Add("scores", Op::kMatmul, {n.Input("q", 4096, 128), n.Input("k", 128, 4096)});
  const size_t x = n.Add("attend", Op::kMatmul, {n.Add("weights", Op::kSoftmax, {scores}), n.Input("v", 4096, 1024)});
  const size_t up = n.Add("up", Op::kMatmul, {n.Add("squash", Op::kTanh, {x}), n.Input("w1", 1024, 4096)});
  const size_t hidden = n.Add("relu", Op::kRelu, {n.Add("up_bias", Op::kAddBias, {up, n.Input("b1", 1, 4096)})});
  const size_t kept = n.Add("dropout", Op::kDropout, {hidden});
  const size_t down = n.Add("down", Op::kMatmul, {kept, n.Input("w2", 4096, 1024)});
  const size_t sum = n.Add("residual", Op::kAdd, {n.Add("down_bias", Op::kAddBias, {down, n.Input("b2", 1, 1024)}), x});
  n.Add("classes", Op::kSoftmax, {n.Add("dropout2", Op::kDropout, {sum})});
  return n;
}

// Prepare has renumbered the instructions, but each still knows the id that the Builder gave it.
std::string LayerNames(const Mirror& mirror, std::span<const hlofuse::InstructionRef> instructions) {
  std::string names;
  for (const hlofuse::InstructionRef each : instructions) {
    const auto found = mirror.layers.find(mirror.module.BuiltAs(mirror.module[each]).instruction);
    if (found != mirror.layers.end()) names += (names.empty() ? "" : " ") + found->second->name;
  }
  return names;
}

hlofuse::InstructionRef ResultOf(const Mirror& mirror, std::string_view name) {
  for (const auto& [built, layer] : mirror.layers) {
    if (layer->name == name) return mirror.module.Find({mirror.module.entry(), built});
  }
  return {};
}

void PrintLaunch(const Mirror& mirror, const hlofuse::PlanStep& step) {
  if (step.group != nullptr) {
    const hlofuse::KernelPlan& kernel = step.group->kernel();
    std::cout << kernel.emitter_name() << "<<<" << kernel.block_count() << ", " << kernel.threads_per_block << ">>>("
              << LayerNames(mirror, step.group->inputs()) << "): " << LayerNames(mirror, step.group->members()) << '\n';
  } else if (mirror.module[step.instruction].opcode() == hlofuse::Opcode::kCustomCall) {
    std::cout << "ready-made: " << LayerNames(mirror, {&step.instruction, 1}) << '\n';
  }
}

void PrintFusions(const Mirror& mirror, const hlofuse::Plan& plan) {
  std::vector<hlofuse::InstructionRef> launches;
  const hlofuse::Module fused = Apply(mirror.module, plan, launches);
  for (size_t at = 0; at < launches.size(); ++at) {
    std::cout << LayerNames(mirror, plan.groups()[at].roots()) << " is written by " << fused[launches[at]].name()
              << '\n';
  }
}

absl::Status PlanAndPrint(const Network& network, std::string_view device_name) {
  absl::StatusOr<Mirror> mirror = MirrorNetwork(network);
  if (!mirror.ok()) return mirror.status();
  const absl::StatusOr<hlofuse::Device> device = hlofuse::FindDevice(device_name);
  if (!device.ok()) return device.status();

  // What the backend's two emitters do not take goes to hlofuse's.
  hlofuse::Backend backend = BackendWithMatmulEmitter();
  AddAttentionEmitter(backend);
  const hlofuse::Target target = hlofuse::Target::Custom(*device, backend, hlofuse::Emitters::kNative);
  if (absl::Status status = Prepare(mirror->module, target); !status.ok()) return status;
  const absl::StatusOr<hlofuse::Plan> plan = PlanFusion(mirror->module, target);
  if (!plan.ok()) return plan.status();

  for (const hlofuse::PlanStep& step : plan->Steps(mirror->module.entry())) PrintLaunch(*mirror, step);
  PrintFusions(*mirror, *plan);
  const hlofuse::Explanation why =
      Explain(mirror->module, *plan, ResultOf(*mirror, "dropout2"), ResultOf(*mirror, "classes"));
  std::cout << "dropout2 and classes: " << Code(why.verdict.reason) << '\n';
  return absl::OkStatus();
}

}  // namespace
}  // namespace sample

int main(int argc, char** argv) {
  const absl::Status status =
      sample::PlanAndPrint(sample::TransformerBlock(), argc > 1 ? argv[1] : hlofuse::kDefaultDeviceId);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
