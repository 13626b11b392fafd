// The complex functions, in forms that neither overflow nor vanish before their results do. Given an infinity, some
// give NaN where C's do not.

#include <numbers>

#include "hlofuse/emitters/element/complex_numbers.h"

namespace hlofuse::emit {
namespace {

// Just below where the exponential overflows.
double LargestExponent(Real x) { return x.is_double() ? 700 : 80; }
// A sum of a few smaller numbers cannot overflow.
double NearOverflow(Real x) { return x.is_double() ? 0x1p1021 : 0x1p125; }

// Zero if either is zero, even if the other is infinite.
Real TimesOrZero(Real x, Real y) {
  const Real signed_zero = x.Number(0).WithSignOf(x) * x.Number(1).WithSignOf(y);
  return Choose(x.b->CreateOr({x.IsZero(), y.IsZero()}), signed_zero, x * y);
}

// A power of four that moves a number away from overflow, or out of the subnormal range.
struct Rescaling {
  explicit Rescaling(Complex z)
      : larger(z.LargerPart()),
        is_huge(larger > NearOverflow(larger)),
        is_tiny(larger < (larger.is_double() ? 0x1p-968 : 0x1p-100)) {}

  Real Factor(double power = 1) const {
    const Real if_not_huge = Choose(is_tiny, larger.Number(std::pow(0x1p54, power)), larger.Number(1));
    return Choose(is_huge, larger.Number(std::pow(0.25, power)), if_not_huge);
  }

  Real larger;
  Value* is_huge;
  Value* is_tiny;
};

// Smith's method, which does not square the divisor's parts.
Complex Divide(Complex x, Complex y) {
  const Rescaling above(x);
  const Rescaling below(y);
  Value* is_flat = y.re.Abs() >= y.im.Abs();
  const Complex top = Choose(is_flat, x, x.OverI()) * above.Factor();
  const Complex bottom = Choose(is_flat, y, y.OverI()) * below.Factor();
  const Real lesser = Choose(bottom.im.IsInfinite(), x.re.Number(0), bottom.im);
  const Real ratio = Choose(lesser.IsZero(), lesser, lesser / bottom.re);
  const Complex quotient = Complex{top.re + top.im * ratio, top.im - top.re * ratio} /
                           Choose(lesser.IsZero(), bottom.re, bottom.re + lesser * ratio);
  return quotient * (below.Factor() * above.Factor(-1));
}

Complex Sign(Complex z) {
  const Complex scaled = z * Rescaling(z).Factor();
  return Choose(z.IsZero(), z, scaled / scaled.Magnitude());
}

// Stands for first * rest^3, which may overflow although its product with a sine or a cosine does not.
struct Large {
  Real Times(Real factor) const {
    return Choose(factor.IsZero(), factor * factor.Number(1).WithSignOf(first), first * factor * rest * rest * rest);
  }

  Real first;
  Real rest;
};

Large LargeExp(Real x) {
  Value* is_large = x > LargestExponent(x);
  const Real first = Choose(is_large, x * 0.25, x).Apply(Opcode::kExponential);
  return {first, Choose(is_large, first, x.Number(1))};
}

Complex Polar(Large length, Real angle) {
  // Zero has no direction, so an angle that has overflowed does not matter.
  angle = Choose(angle.b->CreateAnd({length.first.IsZero(), angle.IsInfinite()}), angle.Number(0), angle);
  return {length.Times(angle.Apply(Opcode::kCosine)), length.Times(angle.Apply(Opcode::kSine))};
}

Complex Exp(Complex z) { return Polar(LargeExp(z.re), z.im); }

Complex ExpMinusOne(Complex z) {
  const Complex exp = Exp(z);
  const Real half_sine = (z.im * 0.5).Apply(Opcode::kSine);
  const Real near_zero =
      z.re.Apply(Opcode::kExponentialMinusOne) * z.im.Apply(Opcode::kCosine) - half_sine * half_sine * 2;
  return {Choose(z.re.Abs() > 1, exp.re + -1, near_zero), exp.im};
}

Complex Logistic(Complex z) {
  Value* is_left = z.re < 0;
  const Complex left = Choose(is_left, z, -z);
  const Complex small = Exp(left);
  // The real part of 1 + small, in a form that does not cancel beside the poles.
  const Real half_cosine = (z.im * 0.5).Apply(Opcode::kCosine);
  const Real sum =
      half_cosine * half_cosine * 2 + left.re.Apply(Opcode::kExponentialMinusOne) * z.im.Apply(Opcode::kCosine);
  return Divide(Choose(is_left, small, z.Number(1)), {sum, small.im});
}

// The logarithm of the magnitude over the larger part. The magnitude itself may overflow, or round to 1.
Real LogOfExcess(Complex z) {
  const Real larger = z.LargerPart();
  const Real smaller = z.SmallerPart();
  const Real ratio = Choose(larger.Equals(smaller), larger.Number(1), smaller / larger);
  return (ratio * ratio).Apply(Opcode::kLogPlusOne) * 0.5;
}

Complex Log(Complex z) { return {z.LargerPart().Apply(Opcode::kLog) + LogOfExcess(z), z.Angle()}; }

Complex LogPlusOne(Complex z) {
  const Complex direct = Log(z + 1);
  const Real near_one = (z.re * (z.re + 2) + z.im * z.im).Apply(Opcode::kLogPlusOne) * 0.5;
  return {Choose(z.LargerPart() < 0.5, near_one, direct.re), direct.im};
}

Complex Sqrt(Complex z) {
  const Rescaling rescaling(z);
  const Complex scaled = z * rescaling.Factor();
  const Real larger = ((scaled.re.Abs() + scaled.Magnitude()) * 0.5).Apply(Opcode::kSqrt) * rescaling.Factor(-0.5);
  Value* has_equal_parts = z.re.b->CreateOr({larger.IsZero(), z.im.IsInfinite()});
  const Real smaller = Choose(has_equal_parts, larger, z.im.Abs() / (larger * 2));
  const Complex root = Choose(z.re < 0, Complex{smaller, larger}, Complex{larger, smaller});
  return {root.re, root.im.WithSignOf(z.im)};
}

Complex Cbrt(Complex z) {
  const Real length = z.LargerPart().Apply(Opcode::kCbrt) * (LogOfExcess(z) * (1.0 / 3)).Apply(Opcode::kExponential);
  return Polar({length, length.Number(1)}, z.Angle() * (1.0 / 3));
}

Complex Power(Complex x, Complex y) {
  Builder& b = *x.re.b;
  const Real larger = x.LargerPart();
  const Real log_of_larger = larger.Apply(Opcode::kLog);
  const Real excess = LogOfExcess(x);
  const Real angle = x.Angle();
  // The length is exp(first + rest). Where nothing overflows, a real power gives exp(first) with all of its digits.
  const Real first = TimesOrZero(y.re, log_of_larger);
  const Real rest = y.re * excess - y.im * angle;
  Value* is_moderate = first.Abs() + rest.Abs() < LargestExponent(first);
  Large length = LargeExp(Choose(is_moderate, rest, first + rest));
  length.first = length.first * Choose(is_moderate, larger.Apply(Opcode::kPower, y.re), larger.Number(1));
  const Complex power = Polar(length, y.re * angle + TimesOrZero(y.im, log_of_larger + excess));

  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const Complex pole = Choose(y.re < 0, x.Number(std::numeric_limits<double>::infinity(), kNan), x.Number(kNan, kNan));
  const Complex of_zero = Choose(y.re > 0, x.Number(0), pole);
  return Choose(b.CreateOr({y.IsZero(), (x + -1).IsZero()}), x.Number(1), Choose(x.IsZero(), of_zero, power));
}

struct Hyperbolic {
  Large sine;
  Large cosine;
};

Hyperbolic HyperbolicOf(Real x) {
  const Real size = x.Abs();
  Value* is_large = size > LargestExponent(x);
  const Real less_one = Choose(is_large, size * 0.25, size).Apply(Opcode::kExponentialMinusOne);
  const Real exp = less_one + 1;
  const Real inverse = x.Number(1) / exp;
  const Real rest = Choose(is_large, exp, x.Number(1));
  const Real twice_sine = Choose(is_large, exp, less_one + less_one * inverse);
  const Real twice_cosine = Choose(is_large, exp, exp + inverse);
  return {{(twice_sine * 0.5).WithSignOf(x), rest}, {twice_cosine * 0.5, rest}};
}

Complex Sinh(Complex z) {
  const auto [sine, cosine] = HyperbolicOf(z.re);
  return {sine.Times(z.im.Apply(Opcode::kCosine)), cosine.Times(z.im.Apply(Opcode::kSine))};
}

Complex Cosh(Complex z) {
  const auto [sine, cosine] = HyperbolicOf(z.re);
  return {cosine.Times(z.im.Apply(Opcode::kCosine)), sine.Times(z.im.Apply(Opcode::kSine))};
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), in which nothing cancels.
Complex Tanh(Complex z) {
  constexpr double kFlatFrom = 20;  // The real part is then 1, even in f64.
  const auto [sinh, cosh] = HyperbolicOf(z.re);
  const Real cosine = z.im.Apply(Opcode::kCosine);
  const Real circular = z.im.Apply(Opcode::kSine) * cosine;
  const Complex steep = Complex{sinh.first * cosh.first, circular} / (sinh.first * sinh.first + cosine * cosine);
  const Real decay = (z.re.Abs() * -2).Apply(Opcode::kExponential);
  return Choose(z.re.Abs() > kFlatFrom, Complex{z.re.Number(1).WithSignOf(z.re), circular * 4 * decay}, steep);
}

// For Kahan's inverse functions, from "Branch cuts for complex elementary functions". They multiply two roots, which
// gives about the argument again, so one root of a huge argument is made smaller first.
struct Shrinking {
  explicit Shrinking(Complex z)
      : is_huge(z.LargerPart() > NearOverflow(z.re)), factor(Choose(is_huge, z.re.Number(0.25), z.re.Number(1))) {}

  // Of what the product would have been.
  Real Asinh(Real product) const {
    const Real asinh = product.Apply(Opcode::kAsinh);
    return Choose(is_huge, asinh + asinh.Number(2 * std::numbers::ln2).WithSignOf(asinh), asinh);
  }

  Value* is_huge;
  Real factor;
};

Complex Asin(Complex z) {
  const Shrinking shrinking(z);
  const Complex below = Sqrt(-z + 1) * shrinking.factor;
  const Complex above = Sqrt(z + 1);
  return {(z.re * shrinking.factor).Apply(Opcode::kAtan2, (below * above).re),
          shrinking.Asinh(below.re * above.im - below.im * above.re)};
}

Complex Acos(Complex z) {
  const Shrinking shrinking(z);
  const Complex below = Sqrt(-z + 1);
  const Complex above = Sqrt(z + 1);
  const Complex shrunk = above * shrinking.factor;
  return {below.re.Apply(Opcode::kAtan2, above.re) * 2, shrinking.Asinh(shrunk.re * below.im - shrunk.im * below.re)};
}

Complex Acosh(Complex z) {
  const Complex acos = Acos(z);
  return {acos.im.Abs(), acos.re.WithSignOf(z.im)};
}

// The real part is log(|1 + z| / |1 - z|) / 2, taken on the side where that ratio is over 1.
Complex Atanh(Complex z) {
  const Real x = z.re.Abs();
  const Real gap = -x + 1;
  const Real half_distance = Complex{gap * 0.5, z.im * 0.5}.Magnitude();
  const Real usual = (x / half_distance / half_distance).Apply(Opcode::kLogPlusOne) * 0.25;
  const Real beside_pole = (-z.im.Abs().Apply(Opcode::kLog) + std::numbers::ln2) * 0.5;
  const Real re = Choose(x.b->CreateAnd({gap.IsZero(), z.im.Abs() < 0x1p-30}), beside_pole, usual);
  return {re.WithSignOf(z.re), z.im.Apply(Opcode::kAtan2, (gap * (x + 1) - z.im * z.im) * 0.5) * 0.5};
}

// The power of two at or below a positive number, but not a subnormal one.
Real Binade(Real x) {
  Builder& b = *x.b;
  llvm::Type* bits = b.getIntNTy(x.is_double() ? 64 : 32);
  Value* exponent = b.CreateBitCast(x.Number(std::numeric_limits<double>::infinity()).value, bits);
  const Real power{&b, b.CreateBitCast(b.CreateAnd(b.CreateBitCast(x.value, bits), exponent), x.value->getType())};
  return power.Apply(Opcode::kMaximum, x.Number(x.is_double() ? 0x1p-1022 : 0x1p-126));
}

// -i log((x + iy) / sqrt(x^2 + y^2)), as XLA defines it.
Complex Atan2(Complex y, Complex x) {
  const Real unit = Binade(x.LargerPart().Apply(Opcode::kMaximum, y.LargerPart()));
  x = x / unit;
  y = y / unit;
  const Complex turn = Divide(x + y.TimesI(), Sqrt(x * x + y * y));
  // The logarithm of a number near 1 would lose a small angle's digits.
  return Choose((turn + -1).LargerPart() < 0.5, Atanh(Divide(y, x).TimesI()), Log(turn)).OverI();
}

Complex ApplyToComplex(Opcode opcode, Complex x, Complex y) {
  using enum Opcode;
  switch (opcode) {
      // clang-format off
    case kAcos: return Acos(x);
    case kAcosh: return Acosh(x);
    case kAdd: return x + y;
    case kAsin: return Asin(x);
    case kAsinh: return Asin(x.TimesI()).OverI();
    case kAtan2: return Atan2(x, y);
    case kAtanh: return Atanh(x);
    case kCbrt: return Cbrt(x);
    case kCosh: return Cosh(x);
    case kCosine: return Cosh(x.TimesI());
    case kDivide: return Divide(x, y);
    case kExponential: return Exp(x);
    case kExponentialMinusOne: return ExpMinusOne(x);
    case kLog: return Log(x);
    case kLogPlusOne: return LogPlusOne(x);
    case kLogistic: return Logistic(x);
    case kMultiply: return x * y;
    case kNegate: return -x;
    case kPower: return Power(x, y);
    case kRsqrt: return Divide(x.Number(1), Sqrt(x));
    case kSign: return Sign(x);
    case kSine: return Sinh(x.TimesI()).OverI();
    case kSinh: return Sinh(x);
    case kSqrt: return Sqrt(x);
    case kSubtract: return x - y;
    case kTan: return Tanh(x.TimesI()).OverI();
    case kTanh: return Tanh(x);
    default: llvm_unreachable("the matcher allows this op no complex numbers");
      // clang-format on
  }
}

}  // namespace

Value* MakeComplex(Builder& b, Value* real, Value* imaginary) {
  Value* pair = llvm::PoisonValue::get(llvm::FixedVectorType::get(real->getType(), 2));
  return b.CreateInsertElement(b.CreateInsertElement(pair, real, uint64_t{0}), imaginary, 1);
}

Value* EmitComplexOp(Builder& b, Opcode opcode, Value* x, Value* y) {
  const auto split = [&](Value* z) {
    return Complex{{&b, b.CreateExtractElement(z, uint64_t{0})}, {&b, b.CreateExtractElement(z, 1)}};
  };
  const Complex first = split(x);
  if (opcode == Opcode::kReal) return first.re.value;
  if (opcode == Opcode::kImag) return first.im.value;
  if (opcode == Opcode::kAbs) return first.Magnitude().value;
  const Complex result = ApplyToComplex(opcode, first, x == y ? first : split(y));
  return MakeComplex(b, result.re.value, result.im.value);
}

}  // namespace hlofuse::emit
