// Lets the formulas of complex_ops.cc be written as formulas. Each operator emits an instruction.
#pragma once

#include <cmath>
#include <limits>

#include "hlofuse/emitters/element/scalar_ops.h"

namespace hlofuse::emit {

// An f32 or an f64.
struct Real {
  Builder* b;
  Value* value;

  bool is_double() const { return value->getType()->isDoubleTy(); }
  Real Number(double number) const { return {b, llvm::ConstantFP::get(value->getType(), number)}; }
  Real Apply(Opcode opcode) const { return {b, EmitFloatOp(*b, opcode, value)}; }
  Real Apply(Opcode opcode, Real other) const { return {b, EmitFloatOp(*b, opcode, value, other.value)}; }
  Real Abs() const { return Apply(Opcode::kAbs); }
  Real WithSignOf(Real other) const { return {b, b->CreateCopySign(value, other.value)}; }

  Real operator-() const { return Apply(Opcode::kNegate); }
  Real operator+(Real other) const { return Apply(Opcode::kAdd, other); }
  Real operator-(Real other) const { return Apply(Opcode::kSubtract, other); }
  Real operator*(Real other) const { return Apply(Opcode::kMultiply, other); }
  Real operator/(Real other) const { return Apply(Opcode::kDivide, other); }
  Real operator+(double number) const { return *this + Number(number); }
  Real operator*(double number) const { return *this * Number(number); }

  // These give an i1, which is false for a NaN.
  Value* operator>=(Real other) const { return b->CreateFCmpOGE(value, other.value); }
  Value* operator>(double number) const { return b->CreateFCmpOGT(value, Number(number).value); }
  Value* operator<(double number) const { return b->CreateFCmpOLT(value, Number(number).value); }
  Value* Equals(Real other) const { return b->CreateFCmpOEQ(value, other.value); }
  Value* IsZero() const { return Equals(Number(0)); }
  Value* IsInfinite() const { return Abs().Equals(Number(std::numeric_limits<double>::infinity())); }
};

struct Complex {
  Real re;
  Real im;

  Complex Number(double real, double imaginary = 0) const { return {re.Number(real), re.Number(imaginary)}; }
  Complex operator-() const { return {-re, -im}; }
  Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  Complex operator*(Complex z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
  // A real operand leaves the sign of a zero as it is, and with it the side of a branch cut.
  Complex operator+(double number) const { return {re + number, im}; }
  Complex operator*(Real factor) const { return {re * factor, im * factor}; }
  Complex operator/(Real divisor) const { return {re / divisor, im / divisor}; }
  Complex TimesI() const { return {-im, re}; }
  Complex OverI() const { return {im, -re}; }

  Real Magnitude() const { return {re.b, CallMath(*re.b, "hypot", {re.value, im.value})}; }
  Real Angle() const { return im.Apply(Opcode::kAtan2, re); }
  Real LargerPart() const { return re.Abs().Apply(Opcode::kMaximum, im.Abs()); }
  Real SmallerPart() const { return re.Abs().Apply(Opcode::kMinimum, im.Abs()); }
  Value* IsZero() const { return re.b->CreateAnd({re.IsZero(), im.IsZero()}); }
};

inline Real Choose(Value* condition, Real x, Real y) { return {x.b, x.b->CreateSelect(condition, x.value, y.value)}; }
inline Complex Choose(Value* condition, Complex x, Complex y) {
  return {Choose(condition, x.re, y.re), Choose(condition, x.im, y.im)};
}

}  // namespace hlofuse::emit
