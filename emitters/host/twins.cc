#include "hlofuse/emitters/host/twins.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "hlofuse/emitters/ir/instructions.h"
#include "hlofuse/hlo/element.h"
#include "hlofuse/hlo/float_format.h"

namespace hlofuse::emit {
namespace {

float AsFloat(uint32_t bits) { return std::bit_cast<float>(bits); }

// A GPU gives one NaN, whose bits are all set but for the sign.
uint32_t RoundedBits(ElementType type, double value) {
  return std::isnan(value) ? ~0U >> (33 - BitWidth(type)) : static_cast<uint32_t>(FromDouble(type, value).bits);
}

uint32_t RoundedPair(ElementType type, double high, double low) {
  return RoundedBits(type, high) << BitWidth(type) | RoundedBits(type, low);
}

uint32_t SaturatedPair(ElementType type, double high, double low) {
  const double most = ToDouble(type, {FormatOf(type).largest_finite()});
  return RoundedPair(type, std::clamp(high, -most, most), std::clamp(low, -most, most));
}

double LowOf(ElementType type, uint32_t pair) { return ToDouble(type, {pair & ((1U << BitWidth(type)) - 1)}); }
double HighOf(ElementType type, uint32_t pair) { return LowOf(type, pair >> BitWidth(type)); }

template <typename... Pairs>
uint32_t OnBothHalves(ElementType type, auto function, Pairs... pairs) {
  return RoundedPair(type, function(HighOf(type, pairs)...), function(LowOf(type, pairs)...));
}

double MultiplyAdd(double x, double y, double z) { return std::fma(x, y, z); }
// NaN wins, and -0 is less than +0.
double Larger(double x, double y) { return std::isnan(x) || x > y || (x == y && std::signbit(y)) ? x : y; }
double Smaller(double x, double y) { return -Larger(-x, -y); }

template <typename Integer>
uint32_t Truncated(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  return static_cast<uint32_t>(static_cast<Integer>(std::clamp<double>(value, Limits::min(), Limits::max())));
}

uint32_t PermutedBytes(uint64_t bytes, uint32_t picks) {
  uint32_t result = 0;
  for (int at = 0; at < 4; ++at) result |= static_cast<uint32_t>(bytes >> 8 * (picks >> 4 * at & 7) & 0xff) << 8 * at;
  return result;
}

float FlushedToZero(float value) { return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value; }

}  // namespace

uint64_t RunTwin(uint32_t instruction, uint32_t x, uint32_t y, uint32_t z) {
  using enum ElementType;
  switch (static_cast<Ptx>(instruction)) {
      // clang-format off
    case Ptx::kDivide: return RoundedBits(kF32, AsFloat(x) / AsFloat(y));
    case Ptx::kSquareRoot: return RoundedBits(kF32, std::sqrt(AsFloat(x)));
    case Ptx::kExp2: return RoundedBits(kF32, std::exp2(AsFloat(x)));
    case Ptx::kLog2: return RoundedBits(kF32, std::log2(AsFloat(x)));
    case Ptx::kTruncateToS32: return Truncated<int32_t>(AsFloat(x));
    case Ptx::kTruncateToU32: return Truncated<uint32_t>(AsFloat(x));
    case Ptx::kPermuteBytes: return PermutedBytes(uint64_t{y} << 32 | x, z);
    case Ptx::kMultiplyWide: return static_cast<uint64_t>(int64_t{static_cast<int32_t>(x)} * static_cast<int32_t>(y));
    case Ptx::kRoundToF16Pair: return RoundedPair(kF16, AsFloat(x), AsFloat(y));
    case Ptx::kRoundToBF16Pair: return RoundedPair(kBF16, AsFloat(x), AsFloat(y));
    case Ptx::kSaturateToE4M3Pair: return SaturatedPair(kF8E4M3FN, AsFloat(x), AsFloat(y));
    case Ptx::kSaturateToE5M2Pair: return SaturatedPair(kF8E5M2, AsFloat(x), AsFloat(y));
    case Ptx::kE4M3PairToF16Pair: return RoundedPair(kF16, HighOf(kF8E4M3FN, x), LowOf(kF8E4M3FN, x));
    case Ptx::kFmaF16Pair: return OnBothHalves(kF16, MultiplyAdd, x, y, z);
    case Ptx::kFmaBF16Pair: return OnBothHalves(kBF16, MultiplyAdd, x, y, z);
    case Ptx::kMaxF16Pair: return OnBothHalves(kF16, Larger, x, y);
    case Ptx::kMaxBF16Pair: return OnBothHalves(kBF16, Larger, x, y);
    case Ptx::kMinF16Pair: return OnBothHalves(kF16, Smaller, x, y);
    case Ptx::kMinBF16Pair: return OnBothHalves(kBF16, Smaller, x, y);
    // The sum that an atomic add leaves.
    case Ptx::kAtomicAddF16: case Ptx::kAtomicAddF16Pairs: return OnBothHalves(kF16, std::plus(), x, y);
    case Ptx::kAtomicAddBF16: case Ptx::kAtomicAddBF16Pairs: return OnBothHalves(kBF16, std::plus(), x, y);
    case Ptx::kAtomicAddF32s:
      return RoundedBits(kF32, FlushedToZero(FlushedToZero(AsFloat(x)) + FlushedToZero(AsFloat(y))));
      // clang-format on
  }
  llvm_unreachable("each instruction has a twin");
}

void RunAtomicTwin(uint32_t instruction, char* address, uint32_t value) {
  const auto kind = static_cast<Ptx>(instruction);
  const size_t bytes = kind == Ptx::kAtomicAddF16 || kind == Ptx::kAtomicAddBF16 ? 2 : 4;
  uint32_t held = 0;
  std::memcpy(&held, address, bytes);
  held = static_cast<uint32_t>(RunTwin(instruction, held, value, 0));
  std::memcpy(address, &held, bytes);
}

}  // namespace hlofuse::emit
