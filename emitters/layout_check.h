// The verifier does not compare layouts, and allows arrays that no buffer can hold. Kernels need both to be right.
#pragma once

#include "absl/status/status.h"

#include "hlofuse/hlo/module.h"

namespace hlofuse::emit {

absl::Status CheckLayouts(const Module& module);

}  // namespace hlofuse::emit
