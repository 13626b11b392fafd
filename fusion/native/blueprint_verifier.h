// Checks what the emitters take for granted, so that a mistake of the matcher's fails before it becomes a kernel.
#pragma once

#include "absl/status/status.h"

#include "hlofuse/fusion/native/blueprint.h"

namespace hlofuse::native {

// The plan must have its lowering.
absl::Status VerifyBlueprint(const KernelPlan& plan);

}  // namespace hlofuse::native
