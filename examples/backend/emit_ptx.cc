// A backend without emitters of its own: compiles each group of a plan to PTX, in this process.
#include <iostream>

#include "hlofuse/emitters/group.h"
#include "hlofuse/fusion/indexing.h"
#include "hlofuse/hlo/parser.h"

namespace {

constexpr char kBiasAndRelu[] = R"(
  x = f32[4096,1024] parameter(0)
  bias = f32[1024] parameter(1)
  biases = f32[4096,1024] broadcast(bias), dimensions={1}
  zeros = f32[4096,1024] broadcast(f32[] constant(0)), dimensions={}
  ROOT relu = maximum(add(x, biases), zeros))";

absl::Status PlanAndEmit() {
  const absl::StatusOr<hlofuse::Module> module = hlofuse::Parse(kBiasAndRelu);
  if (!module.ok()) return module.status();
  const absl::StatusOr<hlofuse::Plan> plan =
      PlanFusion(*module, hlofuse::Target::Native(hlofuse::FindDevice(hlofuse::kDefaultDeviceId).value()));
  if (!plan.ok()) return plan.status();
  for (const hlofuse::Group& group : plan->groups()) {
    const absl::StatusOr<std::vector<hlofuse::IndexMap>> maps = IndexMapsOf(*plan, group);
    if (!maps.ok()) return maps.status();
    for (const hlofuse::IndexMap& map : *maps) {
      std::cout << "// Reads " << (*module)[group.inputs()[map.input]].name();
      for (const hlofuse::IndexExpression& each : map.index) std::cout << '[' << each.ToString() << ']';
      std::cout << '\n';
    }
    const absl::StatusOr<hlofuse::GroupKernel> kernel = EmitGroup(*plan, group);
    if (!kernel.ok()) return kernel.status();
    std::cout << "// " << kernel->symbol << "<<<" << kernel->block_count << ", " << kernel->threads_per_block << ">>>\n"
              << kernel->ptx;
  }
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = PlanAndEmit();
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
