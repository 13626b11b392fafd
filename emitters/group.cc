#include "hlofuse/emitters/group.h"

#include <utility>

#include "hlofuse/emitters/compile.h"
#include "hlofuse/fusion/native/fingerprint.h"
#include "hlofuse/fusion/native/lower_group.h"

namespace hlofuse {

absl::StatusOr<GroupKernel> EmitGroup(const Plan& plan, const Group& group, const std::string& libdevice) {
  const absl::StatusOr<native::PlannedGroup> found = native::FindGroup(plan, group);
  if (!found.ok()) return found.status();
  const absl::StatusOr<emit::Architecture> architecture = emit::ArchitectureOf(found->graph.device());
  if (!architecture.ok()) return architecture.status();
  const absl::StatusOr<KernelPlan> lowered = native::LowerGroup(*found);
  if (!lowered.ok()) return lowered.status();
  const native::Lowering& lowering = *lowered->lowering;
  const emit::KernelSource source{*lowered, emit::SymbolFor("hlofuse", native::Fingerprint(lowering))};
  absl::StatusOr<std::vector<std::string>> code = emit::Compile({&source, 1}, *architecture, {.libdevice = libdevice});
  if (!code.ok()) return code.status();
  GroupKernel kernel{.symbol = source.symbol,
                     .ptx = std::move(code->front()),
                     .block_count = lowered->block_count(),
                     .threads_per_block = lowered->threads_per_block,
                     .dynamic_shared_memory_bytes = emit::DynamicSharedBytes(*lowered),
                     .scratch_bytes = lowered->scratch_bytes};
  for (const native::OpId each : lowering.blueprint.overwritten)
    kernel.in_place.push_back(each ? std::optional<size_t>(lowering.body[each].number) : std::nullopt);
  return kernel;
}

}  // namespace hlofuse
