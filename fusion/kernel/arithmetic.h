// Integer rounding.
#pragma once

#include <bit>
#include <cstdint>

namespace hlofuse {

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

// Both are at least 1.
constexpr int64_t PowerOfTwoAbove(int64_t a) {
  return a <= 1 ? 1 : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(a)));
}
constexpr int64_t PowerOfTwoBelow(int64_t a) {
  return a <= 1 ? 1 : static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(a)));
}

}  // namespace hlofuse
