// Integer rounding, products and divisors.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <utility>

namespace hlofuse {

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

constexpr int64_t ProductOf(std::span<const int64_t> sizes) {
  int64_t product = 1;
  for (const int64_t each : sizes) product *= each;
  return product;
}

// Neither is negative. One is nearly always zero or a multiple of the other, where std::gcd is several times slower.
constexpr int64_t Gcd(int64_t a, int64_t b) {
  if (a == 0 || a == b) return b;
  while (b != 0) a = std::exchange(b, a % b);
  return a;
}

// Both are at least 1.
constexpr int64_t PowerOfTwoAbove(int64_t a) {
  return a <= 1 ? 1 : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(a)));
}
constexpr int64_t PowerOfTwoBelow(int64_t a) {
  return a <= 1 ? 1 : static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(a)));
}

}  // namespace hlofuse
