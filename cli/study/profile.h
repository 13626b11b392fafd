// A trace's times for the kernels and library calls of one module.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "cli/study/study.h"

namespace hlofuse::cli {

struct Profile {
  std::string file;
  // For one run: the sum of its kernels, each by its median over all runs and devices.
  std::map<InstructionRef, double> measured_us = {};
  // Of the module's time in the trace, the part that belongs to none of its instructions.
  double unmatched_share = 0;
};

// Fails unless the study's kernels are XLA's own, and the trace ran them.
absl::StatusOr<Profile> LoadProfile(const std::string& path, const Study& study);

}  // namespace hlofuse::cli
