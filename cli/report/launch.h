// A kernel or a library call, as the parts of a report that treat the two alike see it.
#pragma once

#include <optional>
#include <vector>

#include "cli/study/profile.h"
#include "cli/study/study.h"

namespace hlofuse::cli {

// Its figures are for one run.
struct Launch {
  InstructionRef instruction;
  const Kernel* kernel = nullptr;  // One of these two is set.
  const LibraryCall* call = nullptr;
  const Work* work = nullptr;  // For a call, and for a kernel that holds one.
  double runs = 1;
  std::optional<double> time_us = {};
  std::optional<double> measured_us = {};
  // Its bytes at the memory's peak or its products at the matrix units', whichever takes longer. Zero for a collective.
  double roofline_us = 0;
  bool is_far_below_roofline = false;  // By its measured time.

  StepPart part() const { return work != nullptr ? PartOf(work->kind) : StepPart::kFusible; }
  double total_us() const { return runs * time_us.value_or(0); }
  double total_measured_us() const { return runs * measured_us.value_or(0); }
};

// Costliest first: by the profile, if there is one, and then by the estimates.
std::vector<Launch> RankLaunches(const Study& study, const std::optional<Profile>& profile);

}  // namespace hlofuse::cli
