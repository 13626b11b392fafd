#include <algorithm>
#include <cmath>
#include <string>

#include "llvm/IR/Module.h"

#include "hlofuse/emitters/element/scalar_ops.h"
#include "hlofuse/emitters/ir/instructions.h"
#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/hlo/float_format.h"

namespace hlofuse::emit {
namespace {

std::string_view MathFunction(Opcode opcode) {
  using enum Opcode;
  switch (opcode) {
      // clang-format off
    case kCosine: return "cos";
    case kExponential: return "exp";
    case kExponentialMinusOne: return "expm1";
    case kLogPlusOne: return "log1p";
    case kPower: return "pow";
    case kRemainder: return "fmod";
    case kRoundNearestAfz: return "round";
    case kSine: return "sin";
    default: return Name(opcode);
      // clang-format on
  }
}

// NaN wins. Before sm_80, and for f64, no instruction does that.
Value* EmitExtreme(Builder& b, bool is_maximum, Value* x, Value* y) {
  if (x->getType()->isFloatTy() && ComputeCapability(b) >= 80)
    return b.CreateBinaryIntrinsic(is_maximum ? llvm::Intrinsic::maximum : llvm::Intrinsic::minimum, x, y);
  Value* is_beyond = is_maximum ? b.CreateFCmpOGE(x, y) : b.CreateFCmpOLE(x, y);
  return b.CreateSelect(b.CreateOr(is_beyond, b.CreateFCmpUNO(x, x)), x, y);
}

// In f32 these two are XLA's: within 2 units in the last place, and several times as fast as the rounded ones.
Value* EmitQuotient(Builder& b, Value* x, Value* y) {
  return x->getType()->isFloatTy() ? EmitPtx(b, Ptx::kDivide, {x, y}) : b.CreateFDiv(x, y);
}

Value* EmitSquareRoot(Builder& b, Value* x) {
  return x->getType()->isFloatTy() ? EmitPtx(b, Ptx::kSquareRoot, x) : b.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x);
}

}  // namespace

Value* CallMath(Builder& b, std::string_view name, llvm::ArrayRef<Value*> arguments) {
  llvm::Type* type = arguments.front()->getType();
  const std::string symbol = "__nv_" + std::string(name) + (type->isFloatTy() ? "f" : "");
  const llvm::SmallVector<llvm::Type*> parameters(arguments.size(), type);
  llvm::Module& module = *b.GetInsertBlock()->getModule();
  return b.CreateCall(module.getOrInsertFunction(symbol, llvm::FunctionType::get(type, parameters, false)), arguments);
}

Value* EmitFloatOp(Builder& b, Opcode opcode, Value* x, Value* y) {
  using enum Opcode;
  namespace intrinsic = llvm::Intrinsic;
  Value* zero = llvm::ConstantFP::get(x->getType(), 0);
  Value* one = llvm::ConstantFP::get(x->getType(), 1);
  switch (opcode) {
      // clang-format off
    case kAbs: return b.CreateUnaryIntrinsic(intrinsic::fabs, x);
    case kAdd: return b.CreateFAdd(x, y);
    case kCeil: return b.CreateUnaryIntrinsic(intrinsic::ceil, x);
    case kDivide: return EmitQuotient(b, x, y);
    case kFloor: return b.CreateUnaryIntrinsic(intrinsic::floor, x);
    case kImag: return zero;
    case kLogistic: return EmitQuotient(b, one, b.CreateFAdd(one, CallMath(b, "exp", b.CreateFNeg(x))));
    case kMaximum: case kMinimum: return EmitExtreme(b, opcode == kMaximum, x, y);
    case kMultiply: return b.CreateFMul(x, y);
    case kNegate: return b.CreateFNeg(x);
    case kReal: return x;
    case kRoundNearestEven: return b.CreateUnaryIntrinsic(intrinsic::nearbyint, x);
    case kSqrt: return EmitSquareRoot(b, x);
    case kSubtract: return b.CreateFSub(x, y);
    case kAtan2: case kPower: case kRemainder: return CallMath(b, MathFunction(opcode), {x, y});
    // clang-format on
    case kSign: {
      Value* is_ordinary = b.CreateFCmpONE(x, zero);
      return b.CreateSelect(is_ordinary, b.CreateCopySign(one, x), x);
    }
    default:
      return CallMath(b, MathFunction(opcode), x);
  }
}

Value* EmitReducePrecision(Builder& b, Value* value, ElementType type, int64_t exponent_bits, int64_t mantissa_bits) {
  const bool is_double = value->getType()->isDoubleTy();
  const int width = is_double ? 64 : 32;
  const int own_mantissa_bits = is_double ? 52 : 23;
  const int own_exponent_bits = IsNarrowFloat(type) ? FormatOf(type).exponent_bits : is_double ? 11 : 8;
  const auto number = [&](uint64_t each) { return b.getIntN(static_cast<unsigned>(width), each); };
  Value* bits = ToBits(b, value, width);
  const uint64_t sign_bit = uint64_t{1} << (width - 1);
  Value* sign = b.CreateAnd(bits, sign_bit);
  bits = b.CreateAnd(bits, sign_bit - 1);
  if (own_exponent_bits < 8 && mantissa_bits < FormatOf(type).mantissa_bits) {
    // What was subnormal before it was widened keeps that spacing. Adding a large number rounds to it.
    const auto power = [&](int64_t exponent) {
      return llvm::ConstantFP::get(value->getType(), std::ldexp(1.0, static_cast<int>(exponent)));
    };
    const int least_exponent = 1 - FormatOf(type).bias;
    Value* size = b.CreateBitCast(bits, value->getType());
    Value* large = power(least_exponent - mantissa_bits + own_mantissa_bits);
    Value* spaced = b.CreateFSub(b.CreateFAdd(size, large), large);
    bits = ToBits(b, b.CreateSelect(b.CreateFCmpOLT(size, power(least_exponent)), spaced, size), width);
  }
  if (mantissa_bits < own_mantissa_bits) {
    const auto dropped = static_cast<uint64_t>(own_mantissa_bits - mantissa_bits);
    Value* is_odd = b.CreateAnd(b.CreateLShr(bits, dropped), 1);
    bits = b.CreateAdd(bits, b.CreateAdd(is_odd, number((uint64_t{1} << (dropped - 1)) - 1)));
    bits = b.CreateShl(b.CreateLShr(bits, dropped), dropped);
  }
  if (exponent_bits < own_exponent_bits) {
    const uint64_t own_bias = is_double ? 1023 : 127;
    const uint64_t bias = (uint64_t{1} << std::max<int64_t>(exponent_bits - 1, 0)) - 1;
    Value* field = b.CreateLShr(bits, static_cast<uint64_t>(own_mantissa_bits));
    bits = b.CreateSelect(b.CreateICmpUGT(field, number(own_bias + bias)),
                          number((2 * own_bias + 1) << own_mantissa_bits), bits);
    bits = b.CreateSelect(b.CreateICmpULE(field, number(own_bias - bias)), number(0), bits);
  }
  Value* rounded = b.CreateBitCast(b.CreateOr(bits, sign), value->getType());
  return b.CreateSelect(b.CreateFCmpUNO(value, value), value, rounded);
}

}  // namespace hlofuse::emit
