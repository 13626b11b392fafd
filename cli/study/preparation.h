// Brings a module that is not optimized to the form in which it is planned and priced.
#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace hlofuse::cli {

// Beyond what `fuse` does, it counts loops' trips, takes one device's part of a sharded program, and folds into matmuls
// what XLA would. So the result is only for pricing. Returns what the user should know of it.
absl::StatusOr<std::vector<std::string>> PrepareForPricing(Module& module, Stage stage, const Target& target);

}  // namespace hlofuse::cli
