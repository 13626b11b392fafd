// Conversions of single narrow floats, for any GPU. Most formats are rounded with integer operations.

#include <cmath>

#include "hlofuse/emitters/element/scalar_ops.h"
#include "hlofuse/hlo/float_format.h"

namespace hlofuse::emit {
namespace {

constexpr int kF32MantissaBits = 23;
constexpr int kF32Bias = 127;
constexpr uint32_t kF32Magnitude = 0x7fffffff;
constexpr uint32_t kF32Infinity = 0x7f800000;
constexpr uint32_t kF32Nan = 0x7fc00000;

using Specials = FloatFormat::Specials;

Value* PowerOfTwo(Builder& b, int exponent) { return llvm::ConstantFP::get(b.getFloatTy(), std::ldexp(1.0, exponent)); }

Value* Decode(Builder& b, Value* value, const FloatFormat& format) {
  Value* bits = b.CreateZExt(value, b.getInt32Ty());
  Value* magnitude = b.CreateAnd(bits, format.magnitude_mask());
  Value* result = b.CreateShl(magnitude, static_cast<uint64_t>(kF32MantissaBits - format.mantissa_bits));
  if (format.has_sign()) {
    // The product corrects the bias, and makes a subnormal value normal.
    result = b.CreateFMul(b.CreateBitCast(result, b.getFloatTy()), PowerOfTwo(b, kF32Bias - format.bias));
    result = b.CreateBitCast(result, b.getInt32Ty());
  } else {
    result = b.CreateBinaryIntrinsic(llvm::Intrinsic::umax, result, b.getInt32(1U << (kF32MantissaBits - 1)));
  }
  const auto replace = [&](Value* condition, uint32_t special) {
    result = b.CreateSelect(condition, b.getInt32(special), result);
  };
  if (format.specials == Specials::kNanIsNegativeZero) {
    replace(b.CreateICmpEQ(bits, b.getInt32(format.nan())), kF32Nan);
  } else if (format.specials != Specials::kNone) {
    replace(b.CreateICmpUGT(magnitude, b.getInt32(format.largest_finite())), kF32Nan);
  }
  if (format.specials == Specials::kIeee)
    replace(b.CreateICmpEQ(magnitude, b.getInt32(format.overflow())), kF32Infinity);
  if (format.has_sign()) {
    const auto distance = static_cast<uint64_t>(31 - format.exponent_bits - format.mantissa_bits);
    result = b.CreateOr(result, b.CreateShl(b.CreateAnd(bits, format.sign_bit()), distance));
  }
  return b.CreateBitCast(result, b.getFloatTy());
}

// Ties go up, as there is no mantissa to make even.
Value* EncodePowerOfTwo(Builder& b, Value* value, const FloatFormat& format) {
  constexpr uint32_t kHalfStep = 1U << (kF32MantissaBits - 1);
  Value* bits = b.CreateBitCast(value, b.getInt32Ty());
  Value* rounded = b.CreateLShr(b.CreateAdd(bits, b.getInt32(kHalfStep)), kF32MantissaBits);
  rounded = b.CreateSelect(b.CreateICmpULT(bits, b.getInt32(kHalfStep + kHalfStep / 2)), b.getInt32(0), rounded);
  return b.CreateSelect(b.CreateFCmpOGT(value, llvm::ConstantFP::get(value->getType(), 0)), rounded,
                        b.getInt32(format.nan()));
}

Value* Encode(Builder& b, Value* value, const FloatFormat& format) {
  if (!format.has_sign()) return EncodePowerOfTwo(b, value, format);
  const auto dropped = static_cast<uint32_t>(kF32MantissaBits - format.mantissa_bits);
  const auto rebias = static_cast<uint32_t>(kF32Bias - format.bias);
  Value* bits = b.CreateBitCast(value, b.getInt32Ty());
  Value* magnitude = b.CreateAnd(bits, kF32Magnitude);

  Value* is_odd = b.CreateAnd(b.CreateLShr(magnitude, dropped), 1);
  Value* normal = b.CreateAdd(magnitude, b.getInt32((1U << (dropped - 1)) - 1 - (rebias << kF32MantissaBits)));
  normal = b.CreateLShr(b.CreateAdd(normal, is_odd), dropped);
  normal = b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, normal, b.getInt32(format.overflow()));
  // Adding a number whose last bit is worth the format's least step does the rounding.
  Value* lift = PowerOfTwo(b, 1 - format.bias + static_cast<int>(dropped));
  Value* subnormal = b.CreateBitCast(b.CreateFAdd(b.CreateBitCast(magnitude, b.getFloatTy()), lift), b.getInt32Ty());
  subnormal = b.CreateSub(subnormal, b.CreateBitCast(lift, b.getInt32Ty()));
  Value* result =
      b.CreateSelect(b.CreateICmpULT(magnitude, b.getInt32((rebias + 1) << kF32MantissaBits)), subnormal, normal);

  Value* sign = b.CreateSelect(b.CreateIsNeg(bits), b.getInt32(format.sign_bit()), b.getInt32(0));
  if (format.specials == Specials::kNanIsNegativeZero)
    sign = b.CreateSelect(b.CreateIsNull(result), b.getInt32(0), sign);
  result = b.CreateOr(result, sign);
  return b.CreateSelect(b.CreateICmpUGT(magnitude, b.getInt32(kF32Infinity)), b.getInt32(format.nan()), result);
}

}  // namespace

Value* RoundToOddFloat(Builder& b, Value* value) {
  Value* nearest = b.CreateFPTrunc(value, b.getFloatTy());
  Value* back = b.CreateFPExt(nearest, b.getDoubleTy());
  Value* magnitude = EmitFloatOp(b, Opcode::kAbs, value);
  Value* went_up = b.CreateFCmpOGT(EmitFloatOp(b, Opcode::kAbs, back), magnitude);
  Value* bits = b.CreateBitCast(nearest, b.getInt32Ty());
  bits = b.CreateSub(bits, b.CreateZExt(went_up, b.getInt32Ty()));
  bits = b.CreateOr(bits, b.CreateZExt(b.CreateFCmpONE(back, value), b.getInt32Ty()));
  return b.CreateBitCast(bits, b.getFloatTy());
}

Value* WidenOne(Builder& b, Value* value, ElementType type) {
  // An f8e5m2 is the high half of an f16, as a bf16 is of an f32.
  if (type == ElementType::kF8E5M2)
    return WidenOne(b, b.CreateShl(b.CreateZExt(value, b.getInt16Ty()), 8), ElementType::kF16);
  if (type == ElementType::kF16) return b.CreateFPExt(b.CreateBitCast(value, b.getHalfTy()), b.getFloatTy());
  if (type == ElementType::kBF16)
    return b.CreateBitCast(b.CreateShl(b.CreateZExt(value, b.getInt32Ty()), 16), b.getFloatTy());
  return Decode(b, value, FormatOf(type));
}

Value* NarrowOne(Builder& b, Value* value, ElementType type) {
  llvm::Type* bits = b.getIntNTy(static_cast<unsigned>(BitWidth(type)));
  if (BitWidth(type) < 16) return b.CreateTrunc(Encode(b, value, FormatOf(type)), bits);
  return b.CreateBitCast(b.CreateFPTrunc(value, type == ElementType::kF16 ? b.getHalfTy() : b.getBFloatTy()), bits);
}

}  // namespace hlofuse::emit
