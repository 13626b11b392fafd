// Estimates register pressure, by following the order in which the emitter computes one element.
#pragma once

#include <cstdint>

#include "hlofuse/fusion/native/op_table.h"

namespace hlofuse::native {

struct Draft;

// The most 32-bit values that one element keeps at once.
int CountLiveWords(const Body& body, WorkingMemory& memory);
// Likewise for a draft with parts, which hold nothing for each other however their results are ordered.
int CountLiveWordsByPart(const Draft& draft);

// For each thread, and not capped at what it can have.
constexpr int64_t RegistersFor(int live_words, int64_t vector_width) {
  constexpr int64_t kForAddresses = 24;
  return kForAddresses + vector_width * live_words;
}

// What a kernel is held to, with a little to spare, so that a core has room for 1024, 768 or 512 threads.
constexpr int64_t RegisterLimitFor(int64_t estimate) {
  constexpr int64_t kSpare = 8;
  for (const int64_t limit : {64, 80, 128}) {
    if (estimate + kSpare <= limit) return limit;
  }
  return 256;
}

inline constexpr int64_t kRegistersPerCore = 65'536;  // Hardware.

}  // namespace hlofuse::native
