// The module and the target that a command's options name.
#pragma once

#include <string_view>

#include "cli/command.h"

namespace hlofuse::cli {

struct Input {
  Module module;
  Target target;
};

absl::StatusOr<Input> LoadInput(const Options& options);

// The stage that the options give, or else the one that the module looks to be at.
Stage StageOf(const Module& module, const Options& options);
std::string_view Name(Stage stage);

}  // namespace hlofuse::cli
