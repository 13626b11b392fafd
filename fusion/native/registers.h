// Estimates register pressure, by following the order in which the emitter computes one element.
#pragma once

#include <cstdint>

#include "hlofuse/fusion/native/op_table.h"

namespace hlofuse::native {

// The most 32-bit values that one element keeps at once.
int CountLiveWords(const Body& body, WorkingMemory& memory);

// For each thread, and not capped at what it can have.
constexpr int64_t RegistersFor(int live_words, int64_t vector_width) {
  constexpr int64_t kForAddresses = 24;
  return kForAddresses + vector_width * live_words;
}

}  // namespace hlofuse::native
