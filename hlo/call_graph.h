// Which computations launch kernels, and how often.
#pragma once

#include <vector>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

struct Launcher {
  ComputationId computation;
  // Runs for each run of the entry. A loop of unknown length counts once, and so does each branch of a conditional.
  // At most kMaxRuns.
  double runs;
  // Whether instructions may be merged in it. That is not so in the one-instruction body of an async op, on the
  // host, or where a kernel also calls the computation for each element.
  bool can_fuse;
};

// The entry, and all that it reaches through while, conditional, call and async ops. Callers come first.
std::vector<Launcher> FindLaunchers(const Module& module);

// All but the bodies of fusions, and what those call. Callers come first.
std::vector<ComputationId> ComputationsOutsideFusions(const Module& module);

}  // namespace hlofuse
