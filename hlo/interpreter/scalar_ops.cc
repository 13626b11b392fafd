#include "hlofuse/hlo/interpreter/scalar_ops.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <compare>
#include <limits>

#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/float_format.h"

namespace hlofuse {
namespace {

// Its range and precision let plain formulas be right at the edges of c128.
using Complex = std::complex<long double>;

// Holds every value of every integer type.
__int128_t Widened(ElementType type, Element element) {
  return Family(type) == TypeFamily::kSigned ? __int128_t{ToInteger(type, element)} : __int128_t{element.bits};
}

uint64_t IntegerPower(__int128_t base, __int128_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto rest = static_cast<uint64_t>(exponent); rest != 0; rest >>= 1, square *= square) {
    if ((rest & 1) != 0) result *= square;
  }
  return result;
}

std::optional<__int128_t> IntegerOp(Opcode opcode, ElementType type, Element left, Element right) {
  using enum Opcode;
  const int bits = BitWidth(type);
  const __int128_t a = Widened(type, left);
  const __int128_t b = Widened(type, right);
  const bool shifts_out = right.bits >= static_cast<uint64_t>(bits);
  switch (opcode) {
      // clang-format off
    case kAbs: return a < 0 ? -a : a;
    case kAdd: return a + b;
    case kAnd: return a & b;
    case kCountLeadingZeros: return std::countl_zero(left.bits) - (64 - bits);
    case kDivide: return b == 0 ? -1 : a / b;
    case kImag: return 0;
    case kMaximum: return std::max(a, b);
    case kMinimum: return std::min(a, b);
    case kMulhi: return static_cast<__uint128_t>(a) * static_cast<__uint128_t>(b) >> bits;
    case kMultiply: return left.bits * right.bits;
    case kNegate: return -a;
    case kNot: return type == ElementType::kPred ? 1 - a : ~a;
    case kOr: return a | b;
    case kPopulationCount: return std::popcount(left.bits);
    case kPower: return IntegerPower(a, b);
    case kReal: return a;
    case kRemainder: return b == 0 ? a : a % b;
    case kShiftLeft: return shifts_out ? 0 : left.bits << right.bits;
    case kShiftRightArithmetic:
      return static_cast<int64_t>(left.bits << (64 - bits)) >> (shifts_out ? 63 : 64 - bits + static_cast<int>(b));
    case kShiftRightLogical: return shifts_out ? 0 : left.bits >> right.bits;
    case kSign: return a > 0 ? 1 : a < 0 ? -1 : 0;
    case kSubtract: return a - b;
    case kXor: return a ^ b;
    default: return std::nullopt;
      // clang-format on
  }
}

// The ops that are written alike for real and complex numbers.
template <typename Number>
std::optional<Number> FieldOp(Opcode opcode, Number a, Number b) {
  using enum Opcode;
  constexpr Number kZero = 0;
  constexpr Number kOne = 1;
  switch (opcode) {
      // clang-format off
    case kAbs: return std::abs(a);
    case kAcos: return std::acos(a);
    case kAcosh: return std::acosh(a);
    case kAdd: return a + b;
    case kAsin: return std::asin(a);
    case kAsinh: return std::asinh(a);
    case kAtanh: return std::atanh(a);
    case kCosh: return std::cosh(a);
    case kCosine: return std::cos(a);
    case kDivide: return a / b;
    case kExponential: return std::exp(a);
    case kImag: return std::imag(a);
    case kLog: return std::log(a);
    case kLogistic: return kOne / (kOne + std::exp(-a));
    case kMultiply: return a * b;
    case kNegate: return -a;
    case kPower: return b == kZero || a == kOne ? kOne : std::pow(a, b);
    case kReal: return std::real(a);
    case kRsqrt: return kOne / std::sqrt(a);
    case kSign: return a == kZero ? a : a / std::abs(a);
    case kSine: return std::sin(a);
    case kSinh: return std::sinh(a);
    case kSqrt: return std::sqrt(a);
    case kSubtract: return a - b;
    case kTan: return std::tan(a);
    case kTanh: return std::tanh(a);
    default: return std::nullopt;
      // clang-format on
  }
}

double ReducePrecision(double value, ElementType type, Attributes attributes) {
  if (!std::isfinite(value) || value == 0) return value;
  const bool is_double = type == ElementType::kF64;
  const FloatFormat own = IsNarrowFloat(type) ? FormatOf(type)
                          : is_double         ? FloatFormat{11, 52, 1023}
                                              : FloatFormat{8, 23, 127};
  const auto mantissa_bits = static_cast<int>(std::min<int64_t>(attributes.Integer(AttributeKey::kMantissaBits), 52));
  const int exponent = std::max(std::ilogb(value), 1 - own.bias);
  double steps = std::ldexp(std::abs(value), mantissa_bits - exponent);
  // With no mantissa left, the bit that a tie makes even is the exponent's last.
  steps = mantissa_bits == 0 && steps == 1.5 ? 1 + (exponent + own.bias) % 2 : std::nearbyint(steps);
  double magnitude = std::ldexp(steps, exponent - mantissa_bits);
  if (const int64_t exponent_bits = attributes.Integer(AttributeKey::kExponentBits);
      exponent_bits < own.exponent_bits) {
    const int bias = (1 << std::max<int64_t>(exponent_bits - 1, 0)) - 1;
    if (magnitude >= std::ldexp(2.0, bias)) magnitude = std::numeric_limits<double>::infinity();
    if (magnitude < std::ldexp(2.0, -bias)) magnitude = 0;
  }
  return std::copysign(magnitude, value);
}

std::optional<double> RealOp(Opcode opcode, double a, double b) {
  using enum Opcode;
  switch (opcode) {
      // clang-format off
    case kAtan2: return std::atan2(a, b);
    case kCbrt: return std::cbrt(a);
    case kCeil: return std::ceil(a);
    case kErf: return std::erf(a);
    case kExponentialMinusOne: return std::expm1(a);
    case kFloor: return std::floor(a);
    case kLogPlusOne: return std::log1p(a);
    case kMaximum: return std::isnan(b) ? b : std::max(a, b);
    case kMinimum: return std::isnan(b) ? b : std::min(a, b);
    case kRemainder: return std::fmod(a, b);
    case kRoundNearestAfz: return std::round(a);
    case kRoundNearestEven: return std::nearbyint(a);
    case kSign: return a == 0 || std::isnan(a) ? a : std::copysign(1.0, a);
    default: return FieldOp(opcode, a, b);
      // clang-format on
  }
}

// Near zero the plain formulas would cancel.
bool IsSmall(Complex z) { return std::abs(z) < 0.5; }

Complex ComplexAtan2(Complex y, Complex x) {
  constexpr Complex kI(0, 1);
  const Complex angle = -kI * std::log((x + kI * y) / std::sqrt(x * x + y * y));
  return IsSmall(angle) ? std::atan(y / x) : angle;
}

std::optional<Complex> ComplexOp(Opcode opcode, Complex a, Complex b) {
  using enum Opcode;
  switch (opcode) {
      // clang-format off
    case kAtan2: return ComplexAtan2(a, b);
    case kCbrt: return std::cbrt(std::abs(a)) * std::exp(Complex(0, std::arg(a) / 3));
    case kExponentialMinusOne: return IsSmall(a) ? 2.0L * std::exp(a / 2.0L) * std::sinh(a / 2.0L) : std::exp(a) - 1.0L;
    case kLogPlusOne: return IsSmall(a) ? 2.0L * std::atanh(a / (a + 2.0L)) : std::log(a + 1.0L);
    default: return FieldOp(opcode, a, b);
      // clang-format on
  }
}

// By sign and magnitude, so that NaNs are ordered by their payloads. A NaN in the place of -0 comes first.
int64_t PlaceInTotalOrder(ElementType type, Element element) {
  const bool is_narrow = IsNarrowFloat(type);
  const uint64_t sign = is_narrow ? FormatOf(type).sign_bit() : uint64_t{1} << (BitWidth(type) - 1);
  if (is_narrow && element.bits == sign && FormatOf(type).specials == FloatFormat::Specials::kNanIsNegativeZero)
    return std::numeric_limits<int64_t>::min();
  const auto magnitude = static_cast<int64_t>(element.bits & ~sign);
  return (element.bits & sign) != 0 ? ~magnitude : magnitude;
}

std::partial_ordering OrderOf(const Instruction& compare, ElementType type, Element a, Element b) {
  if (IsComplex(type))
    return ToComplex(type, a) == ToComplex(type, b) ? std::partial_ordering::equivalent
                                                    : std::partial_ordering::unordered;
  if (!IsFloating(type)) return Widened(type, a) <=> Widened(type, b);
  if (ComparesInTotalOrder(compare)) return PlaceInTotalOrder(type, a) <=> PlaceInTotalOrder(type, b);
  return ToDouble(type, a) <=> ToDouble(type, b);
}

bool Satisfies(std::partial_ordering order, ComparisonDirection direction) {
  switch (direction) {
      // clang-format off
    case ComparisonDirection::kEq: return std::is_eq(order);
    case ComparisonDirection::kNe: return std::is_neq(order);
    case ComparisonDirection::kGe: return std::is_gteq(order);
    case ComparisonDirection::kGt: return std::is_gt(order);
    case ComparisonDirection::kLe: return std::is_lteq(order);
    default: return std::is_lt(order);
      // clang-format on
  }
}

std::optional<Element> Arithmetic(Opcode opcode, ElementType type, ElementType result_type, Element a, Element b) {
  if (IsComplex(type)) {
    const std::optional<Complex> result = ComplexOp(opcode, ToComplex(type, a), ToComplex(type, b));
    return result ? std::optional(FromComplex(result_type, std::complex<double>(*result))) : std::nullopt;
  }
  if (IsFloating(type)) {
    const std::optional<double> result = RealOp(opcode, ToDouble(type, a), ToDouble(type, b));
    if (!result) return std::nullopt;
    // XLA computes with narrow floats in f32.
    return FromDouble(type, IsNarrowFloat(type) ? static_cast<float>(*result) : *result);
  }
  const std::optional<__int128_t> result = IntegerOp(opcode, type, a, b);
  return result ? std::optional(FromInteger(type, static_cast<uint64_t>(*result))) : std::nullopt;
}

}  // namespace

Element ConvertElement(Element element, ElementType from, ElementType to) {
  if (from == to) return element;
  const bool to_inexact = IsFloating(to) || IsComplex(to);
  if (!IsFloating(from) && !IsComplex(from)) {
    const __int128_t value = Widened(from, element);
    if (!to_inexact) return FromInteger(to, static_cast<uint64_t>(value));
    return FromComplex(to, PartType(to) == ElementType::kF64 ? static_cast<double>(value) : static_cast<float>(value));
  }
  const std::complex<double> value = ToComplex(from, element);
  if (to_inexact) return FromComplex(to, value);
  if (to == ElementType::kPred) return {value.real() != 0 ? 1U : 0U};
  if (std::isnan(value.real())) return {};
  const bool is_signed = Family(to) == TypeFamily::kSigned;
  const __int128_t limit = __int128_t{1} << (BitWidth(to) - (is_signed ? 1 : 0));
  const auto truncated = static_cast<__int128_t>(std::clamp(value.real(), -0x1p65, 0x1p65));
  return FromInteger(to, static_cast<uint64_t>(std::clamp<__int128_t>(truncated, is_signed ? -limit : 0, limit - 1)));
}

std::optional<Element> ApplyElementwise(const Instruction& op, ElementType type, std::span<const Element> operands) {
  const ElementType result_type = op.shape().type;
  const Element a = operands.front();
  const Element b = operands.back();
  switch (op.opcode()) {
    case Opcode::kCopy:
      return a;
    case Opcode::kComplex:
      return Element{a.bits, b.bits};
    case Opcode::kConvert:
      return ConvertElement(a, type, result_type);
    case Opcode::kSelect:
      return a.bits != 0 ? operands[1] : b;
    case Opcode::kIsFinite:
      return FromInteger(result_type, std::isfinite(ToDouble(type, a)) ? 1 : 0);
    case Opcode::kReducePrecision:
      return FromDouble(type, ReducePrecision(ToDouble(type, a), type, op.attributes()));
    case Opcode::kCompare:
      return FromInteger(result_type, Satisfies(OrderOf(op, type, a, b), op.comparison_direction()) ? 1 : 0);
    case Opcode::kClamp: {
      const std::optional<Element> raised = Arithmetic(Opcode::kMaximum, type, type, a, operands[1]);
      return raised ? Arithmetic(Opcode::kMinimum, type, type, *raised, b) : std::nullopt;
    }
    default:
      return Arithmetic(op.opcode(), type, result_type, a, b);
  }
}

}  // namespace hlofuse
