// Compiles one group of a plan to PTX, in this process. It needs the installed component `emitters`.
//
//   absl::StatusOr<Plan> plan = PlanFusion(module, Target::Native(device));
//   for (const Group& group : plan->groups()) Launch(group, EmitGroup(*plan, group).value());
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/fusion/plan.h"

namespace hlofuse {

// Its arguments are pointers, aligned to 16 bytes: the group's inputs, each array of its roots, and the scratch
// memory if it has any.
struct GroupKernel {
  std::string symbol;  // Equal kernels have the same, and the same PTX.
  std::string ptx;
  int64_t block_count = 1;
  int64_t threads_per_block = 1;
  int64_t dynamic_shared_memory_bytes = 0;  // None unless the device's figure for a block is above 48 KiB.
  int64_t scratch_bytes = 0;                // Zero them before the first launch.
  // For each array of the roots: the input whose memory it must be given, if any.
  std::vector<std::optional<size_t>> in_place;
};

// `group` must be one of `plan.groups()` itself, and the plan's device be NVIDIA's, from sm_75 on. `libdevice` is the
// path of libdevice.10.bc; by default, CUDA_HOME and the usual places are searched. Several threads may call it at
// once.
absl::StatusOr<GroupKernel> EmitGroup(const Plan& plan, const Group& group, const std::string& libdevice = {});

}  // namespace hlofuse
