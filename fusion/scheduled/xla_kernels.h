// The kernels that XLA gave a scheduled module, and whether ours may take their place.
#pragma once

#include <cstdint>
#include <string_view>

#include "hlofuse/fusion/native/kernel_matcher.h"

namespace hlofuse::scheduled {

// Why one of XLA's kernels stays.
enum class KeepReason : uint8_t {
  kNone,
  kNoEmitter,
  kOwnStream,
  kLoopCounter,
  kNoGain,
  kBuffers,
  kMoreMemory,
  kNearMemoryLimit,
};

// A stable name for programs, and a sentence for people.
std::string_view Code(KeepReason reason);
std::string_view Message(KeepReason reason);

// Of any instruction. Collectives, plumbing, and library calls other than small products are no kernels.
struct XlaKernel {
  bool is_kernel = false;
  KeepReason kept = KeepReason::kNone;
  int64_t time_ps = 0;       // By the model that prices ours.
  bool gains_alone = false;  // Ours is another kind of kernel.
  // Of a small product: its ops, on its distinct operands.
  ComputationId product = {};

  bool is_candidate() const { return is_kernel && kept == KeepReason::kNone; }
};

using XlaKernels = IdVector<InstructionId, XlaKernel>;

// By computation. Empty for those in which nothing may be merged. The module gains computations that nothing calls.
IdVector<ComputationId, XlaKernels> SurveyKernels(Module& module, const Device& device, native::KernelMatcher& matcher);

}  // namespace hlofuse::scheduled
