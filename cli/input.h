// The module and the target that a command's options name.
#pragma once

#include "cli/command.h"

namespace hlofuse::cli {

struct Input {
  Module module;
  Target target;
};

absl::StatusOr<Input> LoadInput(const Options& options);

// The stage that the options give, or else the one that the module looks to be at.
Stage StageOf(const Input& input, const Options& options);

// Prepares the module if its stage calls for that, and fuses it.
absl::Status FuseInput(Input& input, Stage stage, const Options& options);

}  // namespace hlofuse::cli
