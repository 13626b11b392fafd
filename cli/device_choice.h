// The device that `--device` and `--device-figure` describe.
#pragma once

#include "cli/command.h"

namespace hlofuse::cli {

// From the catalogue, a target config file or, for `auto`, the driver. A warning goes to standard error.
absl::StatusOr<Device> ChooseDevice(const Options& options);

}  // namespace hlofuse::cli
