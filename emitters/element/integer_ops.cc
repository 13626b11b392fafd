// Every op is defined on every value: none may be poison or trap, as LLVM's own can.

#include <algorithm>

#include "hlofuse/emitters/element/scalar_ops.h"

namespace hlofuse::emit {
namespace {

// x / 0 is all ones and x % 0 is x. The lowest value over -1 is itself, and leaves 0.
Value* EmitDivision(Builder& b, bool wants_quotient, bool is_signed, Value* x, Value* y) {
  llvm::Type* type = x->getType();
  Value* all_ones = llvm::Constant::getAllOnesValue(type);
  Value* by_zero = b.CreateIsNull(y);
  const auto* known = llvm::dyn_cast<llvm::ConstantInt>(y);
  Value* is_unsafe = by_zero;
  if (is_signed && (known == nullptr || known->isMinusOne())) {
    Value* is_lowest = b.CreateICmpEQ(x, b.getInt(llvm::APInt::getSignedMinValue(type->getIntegerBitWidth())));
    is_unsafe = b.CreateOr(by_zero, b.CreateAnd(is_lowest, b.CreateICmpEQ(y, all_ones)));
  }
  Value* divisor = b.CreateSelect(is_unsafe, llvm::ConstantInt::get(type, 1), y);
  if (wants_quotient)
    return b.CreateSelect(by_zero, all_ones, is_signed ? b.CreateSDiv(x, divisor) : b.CreateUDiv(x, divisor));
  return b.CreateSelect(by_zero, x, is_signed ? b.CreateSRem(x, divisor) : b.CreateURem(x, divisor));
}

// By squaring, without a loop. An odd number's powers repeat within the width, and an even number's vanish.
Value* EmitIntegerPower(Builder& b, bool is_signed, Value* base, Value* exponent) {
  llvm::Type* type = base->getType();
  Value* one = llvm::ConstantInt::get(type, 1);
  Value* result = one;
  Value* square = base;
  for (uint64_t bit = 0; bit < type->getIntegerBitWidth(); ++bit) {
    Value* is_set = b.CreateTrunc(b.CreateLShr(exponent, bit), b.getInt1Ty());
    result = b.CreateMul(result, b.CreateSelect(is_set, square, one));
    square = b.CreateMul(square, square);
  }
  if (!is_signed) return result;
  Value* is_unit = b.CreateICmpEQ(b.CreateBinaryIntrinsic(llvm::Intrinsic::abs, base, b.getFalse()), one);
  return b.CreateSelect(b.CreateOr(is_unit, b.CreateIsNotNeg(exponent)), result, llvm::Constant::getNullValue(type));
}

Value* EmitShift(Builder& b, Opcode opcode, Value* x, Value* y) {
  Value* most = llvm::ConstantInt::get(x->getType(), x->getType()->getIntegerBitWidth() - 1);
  Value* fits = b.CreateICmpULE(y, most);
  if (opcode == Opcode::kShiftRightArithmetic) return b.CreateAShr(x, b.CreateSelect(fits, y, most));
  Value* shifted = opcode == Opcode::kShiftLeft ? b.CreateShl(x, y) : b.CreateLShr(x, y);
  return b.CreateSelect(fits, shifted, llvm::Constant::getNullValue(x->getType()));
}

Value* EmitHighProduct(Builder& b, bool is_signed, Value* x, Value* y) {
  const unsigned bits = x->getType()->getIntegerBitWidth();
  // LLVM finds a high multiplication in a product of twice the width, and NVPTX has none for a single bit.
  Value* wide = b.CreateIntCast(x, b.getIntNTy(std::max(2 * bits, 32U)), is_signed);
  return b.CreateTrunc(b.CreateLShr(b.CreateMul(wide, b.CreateIntCast(y, wide->getType(), is_signed)), bits),
                       x->getType());
}

}  // namespace

Value* EmitIntegerOp(Builder& b, Opcode opcode, ElementType type, Value* x, Value* y) {
  using enum Opcode;
  namespace intrinsic = llvm::Intrinsic;
  const bool is_signed = Family(type) == TypeFamily::kSigned;
  switch (opcode) {
      // clang-format off
    case kAbs: return is_signed ? b.CreateBinaryIntrinsic(intrinsic::abs, x, b.getFalse()) : x;
    case kAdd: return type == ElementType::kPred ? b.CreateOr(x, y) : b.CreateAdd(x, y);
    case kAnd: return b.CreateAnd(x, y);
    case kCountLeadingZeros: return b.CreateBinaryIntrinsic(intrinsic::ctlz, x, b.getFalse());
    case kDivide: case kRemainder: return EmitDivision(b, opcode == kDivide, is_signed, x, y);
    case kImag: return llvm::Constant::getNullValue(x->getType());
    case kMaximum: return b.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, x, y);
    case kMinimum: return b.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, x, y);
    case kMulhi: return EmitHighProduct(b, is_signed, x, y);
    case kMultiply: return b.CreateMul(x, y);
    case kNegate: return b.CreateNeg(x);
    case kNot: return b.CreateNot(x);
    case kOr: return b.CreateOr(x, y);
    case kPopulationCount: return b.CreateUnaryIntrinsic(intrinsic::ctpop, x);
    case kPower: return EmitIntegerPower(b, is_signed, x, y);
    case kReal: return x;
    case kShiftLeft: case kShiftRightArithmetic: case kShiftRightLogical: return EmitShift(b, opcode, x, y);
    case kSubtract: return b.CreateSub(x, y);
    case kXor: return b.CreateXor(x, y);
    // clang-format on
    case kSign: {
      Value* magnitude = b.CreateZExt(b.CreateIsNotNull(x), x->getType());
      return is_signed ? b.CreateOr(magnitude, b.CreateAShr(x, static_cast<uint64_t>(BitWidth(type) - 1))) : magnitude;
    }
    default:
      llvm_unreachable("the verifier allows this op no integers");
  }
}

}  // namespace hlofuse::emit
