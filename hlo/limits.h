// The largest input that is accepted. Each is far above any real model; docs/limits.md lists them.
#pragma once

#include <cstddef>

namespace hlofuse {

inline constexpr size_t kMaxTextBytes = size_t{1} << 31;             // Source offsets are 32 bits wide.
inline constexpr size_t kMaxRank = 64;                               // A set of dimensions is one word.
inline constexpr size_t kMaxAttributes = 1000;                       // Of one instruction.
inline constexpr size_t kMaxInstructions = 20'000'000;               // Of a module.
inline constexpr size_t kMaxInlinedInstructions = kMaxInstructions;  // Calls of calls can double at each level.
inline constexpr int kMaxInferredSubshapes = 1 << 20;                // Of a tuple whose shape is left out.
inline constexpr int kMaxTextNesting = 100;  // Of tuple shapes, literals, and definitions inside definitions.

// Where the count of a computation's runs stops, since nested loops can multiply past what a double holds.
inline constexpr double kMaxRuns = 1e18;

}  // namespace hlofuse
