// How the floating-point types that are narrower than f32 encode their values.
#pragma once

#include <cstdint>

#include "hlofuse/hlo/element_type.h"

namespace hlofuse {

struct FloatFormat {
  enum class Specials : uint8_t {
    kIeee,
    kNanIsAllOnes,       // No infinity: what overflows becomes NaN.
    kNanIsNegativeZero,  // Likewise.
    kNone,               // What overflows saturates.
  };

  int exponent_bits;
  int mantissa_bits;  // Without any, there is also no sign and no zero.
  int bias;
  Specials specials;

  constexpr bool has_sign() const { return mantissa_bits > 0; }
  constexpr uint32_t magnitude_mask() const { return (1U << (exponent_bits + mantissa_bits)) - 1; }
  constexpr uint32_t sign_bit() const { return has_sign() ? magnitude_mask() + 1 : 0; }
  constexpr uint32_t largest_finite() const {
    if (specials == Specials::kIeee) return magnitude_mask() - (1U << mantissa_bits);
    return magnitude_mask() - (specials == Specials::kNanIsAllOnes ? 1 : 0);
  }
  // The magnitude that a value too large for the format gets.
  constexpr uint32_t overflow() const { return largest_finite() + (specials == Specials::kNone ? 0 : 1); }
  // A format without a NaN has a negative zero in its place.
  constexpr uint32_t nan() const {
    if (specials == Specials::kIeee) return overflow() | 1U << (mantissa_bits - 1);
    return specials == Specials::kNanIsAllOnes ? magnitude_mask() : sign_bit();
  }
};

constexpr bool IsNarrowFloat(ElementType type) { return IsFloating(type) && BitWidth(type) < 32; }

// The type must be a narrow float.
constexpr FloatFormat FormatOf(ElementType type) {
  using enum FloatFormat::Specials;
  switch (type) {
    case ElementType::kF4E2M1FN:
      return {2, 1, 1, kNone};
    case ElementType::kF6E2M3FN:
      return {2, 3, 1, kNone};
    case ElementType::kF6E3M2FN:
      return {3, 2, 3, kNone};
    case ElementType::kF8E3M4:
      return {3, 4, 3, kIeee};
    case ElementType::kF8E4M3:
      return {4, 3, 7, kIeee};
    case ElementType::kF8E4M3FN:
      return {4, 3, 7, kNanIsAllOnes};
    case ElementType::kF8E4M3FNUZ:
      return {4, 3, 8, kNanIsNegativeZero};
    case ElementType::kF8E4M3B11FNUZ:
      return {4, 3, 11, kNanIsNegativeZero};
    case ElementType::kF8E5M2:
      return {5, 2, 15, kIeee};
    case ElementType::kF8E5M2FNUZ:
      return {5, 2, 16, kNanIsNegativeZero};
    case ElementType::kF8E8M0FNU:
      return {8, 0, 127, kNanIsAllOnes};
    case ElementType::kF16:
      return {5, 10, 15, kIeee};
    default:
      return {8, 7, 127, kIeee};
  }
}

}  // namespace hlofuse
