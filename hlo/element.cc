#include "hlofuse/hlo/element.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "absl/strings/charconv.h"

#include "hlofuse/hlo/float_format.h"
#include "hlofuse/hlo/text/literal_reader.h"

namespace hlofuse {
namespace {

using Specials = FloatFormat::Specials;

uint32_t EncodeNarrow(const FloatFormat& format, double value) {
  if (std::isnan(value) || (!format.has_sign() && value <= 0)) return format.nan();
  const int least_exponent = (format.has_sign() ? 1 : 0) - format.bias;
  uint32_t magnitude = format.overflow();
  if (std::isfinite(value)) {
    const int exponent = value == 0 ? least_exponent : std::max(std::ilogb(value), least_exponent);
    const double steps = std::nearbyint(std::ldexp(std::abs(value), format.mantissa_bits - exponent));
    // The leading 1 of the significand carries into the exponent field.
    const int encoded = (exponent + format.bias - 1) * (1 << format.mantissa_bits) + static_cast<int>(steps);
    magnitude = std::min(magnitude, static_cast<uint32_t>(std::max(encoded, 0)));
  }
  const bool loses_sign = format.specials == Specials::kNanIsNegativeZero && magnitude == 0;
  return std::signbit(value) && !loses_sign ? magnitude | format.sign_bit() : magnitude;
}

double DecodeNarrow(const FloatFormat& format, uint32_t bits) {
  const uint32_t magnitude = bits & format.magnitude_mask();
  const int field = static_cast<int>(magnitude >> format.mantissa_bits);
  const uint32_t one = 1U << format.mantissa_bits;
  double value = field == 0 && format.has_sign()
                     ? std::ldexp(magnitude, 1 - format.bias - format.mantissa_bits)
                     : std::ldexp(one + magnitude % one, field - format.bias - format.mantissa_bits);
  if (format.specials == Specials::kIeee && magnitude == format.overflow()) {
    value = std::numeric_limits<double>::infinity();
  } else if (magnitude > format.largest_finite() ||
             (format.specials == Specials::kNanIsNegativeZero && bits == format.nan())) {
    value = std::numeric_limits<double>::quiet_NaN();
  }
  return (bits & format.sign_bit()) != 0 ? -value : value;
}

double ParseDouble(std::string_view token) {
  double value = 0;
  const bool overflows =
      absl::from_chars(token.data(), token.data() + token.size(), value).ec != std::errc() && std::abs(value) > 1;
  return overflows ? value * std::numeric_limits<double>::infinity() : value;
}

uint64_t ParseInteger(std::string_view token) {
  if (token == "true") return 1;
  const bool negative = token.starts_with('-');
  uint64_t magnitude = 0;
  std::from_chars(token.data() + (negative ? 1 : 0), token.data() + token.size(), magnitude);
  return negative ? -magnitude : magnitude;
}

}  // namespace

Element FromInteger(ElementType type, uint64_t value) {
  if (type == ElementType::kPred) return {value != 0 ? 1U : 0U};
  return {value & ~uint64_t{0} >> (64 - BitWidth(type))};
}

int64_t ToInteger(ElementType type, Element element) {
  const int unused = Family(type) == TypeFamily::kSigned ? 64 - BitWidth(type) : 0;
  return static_cast<int64_t>(element.bits << unused) >> unused;
}

Element FromDouble(ElementType type, double value) {
  if (type == ElementType::kF64) return {std::bit_cast<uint64_t>(value)};
  if (type == ElementType::kF32) return {std::bit_cast<uint32_t>(static_cast<float>(value))};
  return {EncodeNarrow(FormatOf(type), value)};
}

double ToDouble(ElementType type, Element element) {
  if (type == ElementType::kF64) return std::bit_cast<double>(element.bits);
  const auto bits = static_cast<uint32_t>(element.bits);
  return type == ElementType::kF32 ? std::bit_cast<float>(bits) : DecodeNarrow(FormatOf(type), bits);
}

Element FromComplex(ElementType type, std::complex<double> value) {
  const ElementType part = PartType(type);
  return {FromDouble(part, value.real()).bits, IsComplex(type) ? FromDouble(part, value.imag()).bits : 0};
}

std::complex<double> ToComplex(ElementType type, Element element) {
  const ElementType part = PartType(type);
  return {ToDouble(part, element), IsComplex(type) ? ToDouble(part, {element.imaginary_bits}) : 0};
}

std::vector<Element> ConstantElements(const Instruction& constant) {
  const ElementType type = constant.shape().type;
  std::vector<Element> elements;
  Scanner scanner(constant.literal());
  ReadLiteral(scanner, constant.shape(), [&](std::string_view real, std::string_view imaginary) {
    elements.push_back(IsFloating(type) || IsComplex(type)
                           ? FromComplex(type, {ParseDouble(real), ParseDouble(imaginary)})
                           : FromInteger(type, ParseInteger(real)));
  });
  return elements;
}

}  // namespace hlofuse
