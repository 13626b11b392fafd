// The kernels of a module as it stands, whoever fused it.
#pragma once

#include <optional>
#include <vector>

#include "hlofuse/fusion/kernel_plan.h"
#include "hlofuse/fusion/target.h"
#include "hlofuse/fusion/verdict.h"
#include "hlofuse/hlo/module.h"

namespace hlofuse {

// A fusion, or a single instruction that XLA would wrap in one.
struct Kernel {
  InstructionRef instruction;
  // Launches for each run of the entry. A loop of unknown length counts once.
  double runs = 1;
  Emitter emitter = Emitter::kLoop;
  // Whether one of the target's matchers accepts it. If so there is a plan; if not, the cost is that of the product or
  // the sort that it holds, or else of moving its operands and results once.
  Verdict verdict;
  std::optional<KernelPlan> plan;
  Cost cost;
  // An estimate of what a thread would like. Above kMaxRegistersPerThread it spills. Zero without a plan.
  int64_t registers_per_thread = 0;
};

struct KernelList {
  std::vector<Kernel> kernels;
  // Dots, convolutions, custom calls, collectives and the like.
  std::vector<InstructionRef> library_calls;
};

// In program order within each computation, the entry first.
KernelList ListKernels(const Module& module, const Target& target);

}  // namespace hlofuse
