// The `hlofuse-emit xla` command.
#pragma once

#include <string>

#include "cli/command.h"
#include "hlofuse/emitters/emit.h"

namespace hlofuse::cli {

// `report` is the path of a JSON file that says what was done, or is empty.
absl::Status WriteXlaModule(const Options& options, const EmitOptions& emitting, const std::string& report);

}  // namespace hlofuse::cli
