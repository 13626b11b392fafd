// Brings a module that no compiler has seen yet, such as JAX prints, to the form that the planner takes.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

#include "hlofuse/fusion/target.h"
#include "hlofuse/hlo/module.h"

namespace hlofuse {

enum class Stage : uint8_t {
  kUnoptimized,  // Has calls, general gathers, or reductions too large for a kernel, and layouts that mean nothing yet.
  kPreFusion,    // The planner's input.
  kOptimized,    // Has loop or input fusions.
};

std::string_view Name(Stage stage);

Stage DetectStage(const Module& module, const Target& target);

// For an unoptimized module only. Inlines calls, widens f8 arithmetic, makes layouts row-major, turns reshapes into
// bitcasts, simplifies gathers and scatters, and splits reductions. Sums may round differently afterwards.
absl::Status Prepare(Module& module, const Target& target);

// Splits each row-major reduce that one block cannot finish, or whose dimensions lie apart, into several that suit
// the reduction emitter. Like XLA, this takes an initial value to be its combiner's identity.
void SplitReductions(Module& module, const Device& device);

}  // namespace hlofuse
