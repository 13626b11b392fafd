// The verifier does not compare layouts, and allows arrays that no buffer can hold. Kernels need both to be right.
#pragma once

#include "absl/status/status.h"

#include "hlofuse/fusion/native/body.h"
#include "hlofuse/hlo/module.h"

namespace hlofuse::emit {

absl::Status CheckLayouts(const Module& module);
// Only that tuples and the like declare the layouts that they are given.
absl::Status CheckDeclaredLayouts(const Module& module);

// A kernel writes each result in the layout of the op that computes it, whatever tuples and calls stand between.
absl::Status CheckResultLayouts(const Instruction& kernel, const native::Body& body);

}  // namespace hlofuse::emit
