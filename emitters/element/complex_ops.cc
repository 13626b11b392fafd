// The textbook formulas, in the forms that keep finite values accurate. Infinities may give NaN where C's do not.

#include "hlofuse/emitters/element/scalar_ops.h"

namespace hlofuse::emit {
namespace {

// Lets the formulas be written as formulas. Each operator emits an instruction.
struct Real {
  Builder* b;
  Value* value;

  Real Number(double number) const { return {b, llvm::ConstantFP::get(value->getType(), number)}; }
  Real Apply(Opcode opcode) const { return {b, EmitFloatOp(*b, opcode, value)}; }
  Real Apply(Opcode opcode, Real other) const { return {b, EmitFloatOp(*b, opcode, value, other.value)}; }
  Real WithSignOf(Real other) const { return {b, b->CreateCopySign(value, other.value)}; }
  Real operator-() const { return Apply(Opcode::kNegate); }
  Real operator+(Real other) const { return Apply(Opcode::kAdd, other); }
  Real operator-(Real other) const { return Apply(Opcode::kSubtract, other); }
  Real operator*(Real other) const { return Apply(Opcode::kMultiply, other); }
  Real operator/(Real other) const { return Apply(Opcode::kDivide, other); }
  Real operator+(double number) const { return *this + Number(number); }
  Real operator*(double number) const { return *this * Number(number); }
  Value* operator>=(Real other) const { return b->CreateFCmpOGE(value, other.value); }
  Value* IsZero() const { return b->CreateFCmpOEQ(value, Number(0).value); }
};

struct Pair {
  Real re;
  Real im;

  Pair Number(double number) const { return {re.Number(number), re.Number(0)}; }
  Pair operator-() const { return {-re, -im}; }
  Pair operator+(Pair z) const { return {re + z.re, im + z.im}; }
  Pair operator-(Pair z) const { return {re - z.re, im - z.im}; }
  Pair operator+(double number) const { return {re + number, im}; }
  Pair operator*(double number) const { return {re * number, im * number}; }
  Pair operator*(Pair z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
  Pair TimesI() const { return {-im, re}; }
  Pair OverI() const { return {im, -re}; }
  Real Magnitude() const { return {re.b, CallMath(*re.b, "hypot", {re.value, im.value})}; }
  Real Angle() const { return im.Apply(Opcode::kAtan2, re); }
  Value* IsZero() const { return re.b->CreateAnd({re.IsZero(), im.IsZero()}); }
};

Real Choose(Value* condition, Real a, Real b) { return {a.b, a.b->CreateSelect(condition, a.value, b.value)}; }
Pair Choose(Value* condition, Pair a, Pair b) { return {Choose(condition, a.re, b.re), Choose(condition, a.im, b.im)}; }

// Smith's method, which does not square the divisor's parts.
Pair Divide(Pair x, Pair y) {
  Value* is_flat = y.re.Apply(Opcode::kAbs) >= y.im.Apply(Opcode::kAbs);
  const Pair top = Choose(is_flat, x, x.OverI());
  const Pair bottom = Choose(is_flat, y, y.OverI());
  const Real ratio = Choose(bottom.im.IsZero(), bottom.im, bottom.im / bottom.re);
  const Real scale = bottom.re + bottom.im * ratio;
  return {(top.re + top.im * ratio) / scale, (top.im - top.re * ratio) / scale};
}

Pair Exp(Pair z) {
  const Real length = z.re.Apply(Opcode::kExponential);
  return {length * z.im.Apply(Opcode::kCosine), Choose(z.im.IsZero(), z.im, length * z.im.Apply(Opcode::kSine))};
}

Pair ExpMinusOne(Pair z) {
  const Real half_sine = (z.im * 0.5).Apply(Opcode::kSine);
  return {z.re.Apply(Opcode::kExponentialMinusOne) * z.im.Apply(Opcode::kCosine) - half_sine * half_sine * 2,
          Exp(z).im};
}

Pair Log(Pair z) { return {z.Magnitude().Apply(Opcode::kLog), z.Angle()}; }

Pair LogPlusOne(Pair z) {
  const Pair direct = Log(z + 1);
  const Real near_one = (z.re * (z.re + 2) + z.im * z.im).Apply(Opcode::kLogPlusOne) * 0.5;
  return {Choose(z.re.Number(0.5) >= z.Magnitude(), near_one, direct.re), direct.im};
}

Pair Sqrt(Pair z) {
  const Real larger = (z.re.Apply(Opcode::kAbs) * 0.5 + z.Magnitude() * 0.5).Apply(Opcode::kSqrt);
  const Real smaller = Choose(larger.IsZero(), larger, z.im.Apply(Opcode::kAbs) / (larger * 2));
  const Pair root = Choose(z.re >= z.re.Number(0), Pair{larger, smaller}, Pair{smaller, larger});
  return {root.re, root.im.WithSignOf(z.im)};
}

Pair Power(Pair x, Pair y) { return Choose(y.IsZero(), x.Number(1), Choose(x.IsZero(), x, Exp(y * Log(x)))); }

Pair Sinh(Pair z) {
  return {z.re.Apply(Opcode::kSinh) * z.im.Apply(Opcode::kCosine),
          z.re.Apply(Opcode::kCosh) * z.im.Apply(Opcode::kSine)};
}

Pair Cosh(Pair z) {
  return {z.re.Apply(Opcode::kCosh) * z.im.Apply(Opcode::kCosine),
          z.re.Apply(Opcode::kSinh) * z.im.Apply(Opcode::kSine)};
}

// By the sum formula, none of whose parts overflows.
Pair Tanh(Pair z) {
  const Real hyperbolic = z.re.Apply(Opcode::kTanh);
  const Real circular = z.im.Apply(Opcode::kTan);
  return Divide({hyperbolic, circular}, {z.re.Number(1), hyperbolic * circular});
}

// These three are Kahan's, from "Branch cuts for complex elementary functions".
Pair Asin(Pair z) {
  const Pair below = Sqrt(-z + 1);
  const Pair above = Sqrt(z + 1);
  return {z.re.Apply(Opcode::kAtan2, (below * above).re),
          (below.re * above.im - below.im * above.re).Apply(Opcode::kAsinh)};
}

Pair Acos(Pair z) {
  const Pair below = Sqrt(-z + 1);
  const Pair above = Sqrt(z + 1);
  return {below.re.Apply(Opcode::kAtan2, above.re) * 2,
          (above.re * below.im - above.im * below.re).Apply(Opcode::kAsinh)};
}

Pair Acosh(Pair z) {
  const Pair below = Sqrt(z + -1);
  const Pair above = Sqrt(z + 1);
  return {(below.re * above.re + below.im * above.im).Apply(Opcode::kAsinh),
          below.im.Apply(Opcode::kAtan2, above.re) * 2};
}

Pair Atanh(Pair z) { return (LogPlusOne(z) - LogPlusOne(-z)) * 0.5; }

// The logarithm of a number near 1 would lose a small angle's digits.
Pair Atan2(Pair y, Pair x) {
  const Pair turn = Divide(x + y.TimesI(), Sqrt(x * x + y * y));
  return Choose(x.re.Number(0.5) >= (turn + -1).Magnitude(), Atanh(Divide(y, x).TimesI()), Log(turn)).OverI();
}

Pair ApplyToPair(Opcode opcode, Pair x, Pair y) {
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
    case kCbrt: return Power(x, x.Number(1.0 / 3));
    case kCosh: return Cosh(x);
    case kCosine: return Cosh(x.TimesI());
    case kDivide: return Divide(x, y);
    case kExponential: return Exp(x);
    case kExponentialMinusOne: return ExpMinusOne(x);
    case kLog: return Log(x);
    case kLogPlusOne: return LogPlusOne(x);
    case kLogistic: return Divide(x.Number(1), Exp(-x) + 1);
    case kMultiply: return x * y;
    case kNegate: return -x;
    case kPower: return Power(x, y);
    case kRsqrt: return Divide(x.Number(1), Sqrt(x));
    case kSign: return Choose(x.IsZero(), x, Divide(x, {x.Magnitude(), x.re.Number(0)}));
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
    return Pair{{&b, b.CreateExtractElement(z, uint64_t{0})}, {&b, b.CreateExtractElement(z, 1)}};
  };
  const Pair first = split(x);
  if (opcode == Opcode::kReal) return first.re.value;
  if (opcode == Opcode::kImag) return first.im.value;
  if (opcode == Opcode::kAbs) return first.Magnitude().value;
  const Pair result = ApplyToPair(opcode, first, x == y ? first : split(y));
  return MakeComplex(b, result.re.value, result.im.value);
}

}  // namespace hlofuse::emit
