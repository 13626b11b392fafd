// Replaces the loops and the sorts of a scheduled module that one of our kernels does better. This comes before all
// other planning, to which these kernels are library calls like any other.
#pragma once

#include <vector>

#include "hlofuse/fusion/scheduled/replan.h"

namespace hlofuse::scheduled {

struct WholeKernels {
  Module module;
  std::vector<Call> calls = {};
  KernelTotals replaced = {};
  std::vector<KeptLoop> kept = {};
};

// `ops` is settled, and has these buffers. It gains the computations that the launches refer to.
WholeKernels TakeWholeKernels(Module& ops, const Buffers& buffers, const Device& device);

}  // namespace hlofuse::scheduled
