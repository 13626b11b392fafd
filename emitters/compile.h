// Turns kernels' plans into code, on several threads.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/emitters/emit.h"
#include "hlofuse/fusion/kernel_plan.h"

namespace hlofuse::emit {

// A GPU architecture as PTX names it.
struct Architecture {
  std::string name;         // `sm_90`
  std::string ptx_version;  // `+ptx80`
};

// Fails for a device that the emitters do not serve.
absl::StatusOr<Architecture> ArchitectureOf(const Device& device);

// The device with as much shared memory for a block as kernels may then use.
Device WithSharedMemory(Device device, bool may_be_dynamic);
// What a launch must ask for: all of the plan's, or none.
int64_t DynamicSharedBytes(const KernelPlan& plan);

// It depends on the kernel alone, so that the driver's cache serves other modules too.
std::string SymbolFor(std::string_view stem, const std::string& fingerprint);

struct KernelSource {
  KernelPlan plan;  // With its lowering.
  std::string symbol;
  // If 0, the counters by which blocks find the last of them are in the scratch memory, which must start as zeros.
  // Otherwise the code holds this many sets of them, and its scratch memory may start as anything. If there are
  // several, one more argument follows the inputs: an s32 in memory, which says what set to use.
  int64_t counter_sets = 0;
};

absl::StatusOr<std::vector<std::string>> Compile(std::span<const KernelSource> kernels,
                                                 const Architecture& architecture, const EmitOptions& options);

}  // namespace hlofuse::emit
