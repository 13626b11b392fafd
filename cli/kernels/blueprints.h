// `hlofuse-emit blueprint`
#pragma once

#include "absl/status/status.h"

#include "cli/command.h"

namespace hlofuse::cli {

absl::Status WriteBlueprints(const Options& options, bool dynamic_shared_memory);

}  // namespace hlofuse::cli
