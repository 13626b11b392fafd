// Checks that a module is well formed. Everything that takes a Module, the printer aside, relies on it.
#pragma once

#include "absl/status/status.h"

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// The first mistake, at its line if the module was parsed.
absl::Status Verify(const Module& module);

}  // namespace hlofuse
