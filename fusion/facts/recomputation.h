// How often a kernel computes an op, whoever emits it.
//
// An origin is an index that the kernel computes: the roots share one, and each operand of an op that changes the index
// starts another. An op is emitted once for each origin that reaches it through elementwise ops, so an elementwise
// diamond costs nothing and two slices of a value cost double. A Summary counts origins over a whole group, and
// native::Demands for each stage of a kernel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "hlofuse/fusion/verdict.h"

namespace hlofuse {

// Edges and ops go by their numbers, in a graph or in a kernel's body.
class Origin {
 public:
  static Origin Roots() { return Origin(0); }
  // That of a scalar, or any one other that needs no name.
  static Origin Other() { return Origin(1); }
  static Origin Operand(uint32_t edge) { return Origin(2 * edge + 3); }
  // One for several ways to an op, such as those through a broadcast.
  static Origin SharedAt(uint32_t op) { return Origin(2 * op + 2); }

  // Nothing unless it is an operand's.
  std::optional<uint32_t> edge() const {
    return code_ < 3 || code_ % 2 == 0 ? std::nullopt : std::optional(code_ / 2 - 1);
  }
  uint32_t code() const { return code_; }
  friend auto operator<=>(Origin, Origin) = default;

 private:
  explicit Origin(uint32_t code) : code_(code) {}
  uint32_t code_;
};

// Counts multiply along a path. They stop far past every limit, and far from overflow.
template <typename Float>
constexpr Float Saturated(Float count) {
  return std::min(count, Float{1e18F});
}

// What a merge adds by computing its producer more than twice over.
constexpr double RepeatedFlops(double producer, double consumer, double merged) {
  return merged - 2 * producer - consumer;
}

inline Verdict RefuseRepeatedWork(double merged_operations, double operations_apart) {
  return Refuse(Reason::kRepeatsWork, static_cast<int64_t>(Saturated(merged_operations)),
                static_cast<int64_t>(Saturated(operations_apart)));
}

}  // namespace hlofuse
