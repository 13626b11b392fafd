// Plans a small network for the device that the argument names, and prints its launches.
#include <iostream>
#include <span>
#include <string>

#include "matmul_emitter.h"
#include "mirror.h"

#include "hlofuse/fusion/plan.h"

namespace sample {
namespace {

Network FeedForwardBlock() {
  Network n;
  const size_t x = n.Input("x", 4096, 1024);
  const size_t up = n.Add("up", Op::kMatmul, {n.Add("squash", Op::kTanh, {x}), n.Input("w1", 1024, 4096)});
  const size_t hidden = n.Add("relu", Op::kRelu, {n.Add("up_bias", Op::kAddBias, {up, n.Input("b1", 1, 4096)})});
  const size_t kept = n.Add("dropout", Op::kDropout, {hidden});
  const size_t down = n.Add("down", Op::kMatmul, {kept, n.Input("w2", 4096, 1024)});
  n.Add("residual", Op::kAdd, {n.Add("down_bias", Op::kAddBias, {down, n.Input("b2", 1, 1024)}), x});
  return n;
}

std::string LayerNames(const Mirror& mirror, std::span<const hlofuse::InstructionRef> instructions) {
  std::string names;
  for (const hlofuse::InstructionRef each : instructions) {
    const auto found = mirror.layers.find(each.instruction);
    if (found != mirror.layers.end()) names += (names.empty() ? "" : " ") + found->second->name;
  }
  return names;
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

absl::Status PlanAndPrint(const Network& network, std::string_view device_name) {
  const absl::StatusOr<Mirror> mirror = MirrorNetwork(network);
  if (!mirror.ok()) return mirror.status();
  const absl::StatusOr<hlofuse::Device> device = hlofuse::FindDevice(device_name);
  if (!device.ok()) return device.status();
  const absl::StatusOr<hlofuse::Plan> plan =
      PlanFusion(mirror->module, hlofuse::Target::Custom(*device, BackendWithMatmulEmitter()));
  if (!plan.ok()) return plan.status();
  for (const hlofuse::PlanStep& step : plan->Steps(mirror->module.entry())) PrintLaunch(*mirror, step);
  return absl::OkStatus();
}

}  // namespace
}  // namespace sample

int main(int argc, char** argv) {
  const absl::Status status =
      sample::PlanAndPrint(sample::FeedForwardBlock(), argc > 1 ? argv[1] : hlofuse::kDefaultDeviceId);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
