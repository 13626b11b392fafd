// The most that one kernel may hold.
#pragma once

#include <cstdint>

#include "hlofuse/fusion/device.h"
#include "hlofuse/fusion/verdict.h"

namespace hlofuse {

// XLA parity.
inline constexpr int64_t kMaxBuffers = 96;  // Operands and outputs.
inline constexpr int64_t kMaxUnnestedReductions = 8;
inline constexpr int64_t kMaxCodeSize = 10'000;  // Instructions, each counted as often as it is emitted.

// Every reduce and transpose counts, hero or not.
inline Verdict FitsOnChip(int64_t shared_memory_bytes, int64_t unnested_reductions, const Device& device) {
  if (shared_memory_bytes > device.shared_memory_per_block_bytes) {
    return Refuse(Reason::kSharedMemory, shared_memory_bytes, device.shared_memory_per_block_bytes);
  }
  if (unnested_reductions > kMaxUnnestedReductions) {
    return Refuse(Reason::kTooManyReductions, unnested_reductions, kMaxUnnestedReductions);
  }
  return Allow();
}

inline Verdict FitsCodeSize(double code_size) {
  constexpr double kLargestShown = 1e18;
  if (code_size <= kMaxCodeSize) return Allow();
  return Refuse(Reason::kCodeTooLarge, static_cast<int64_t>(code_size < kLargestShown ? code_size : kLargestShown),
                kMaxCodeSize);
}

}  // namespace hlofuse
