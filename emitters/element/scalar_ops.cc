#include "hlofuse/emitters/element/scalar_ops.h"

#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/float_format.h"

namespace hlofuse::emit {
namespace {

using Predicate = llvm::CmpInst::Predicate;

// By ComparisonDirection.
constexpr Predicate kSignedOrder[] = {Predicate::ICMP_EQ,  Predicate::ICMP_NE,  Predicate::ICMP_SGE,
                                      Predicate::ICMP_SGT, Predicate::ICMP_SLE, Predicate::ICMP_SLT};
constexpr Predicate kFloatOrder[] = {Predicate::FCMP_OEQ, Predicate::FCMP_UNE, Predicate::FCMP_OGE,
                                     Predicate::FCMP_OGT, Predicate::FCMP_OLE, Predicate::FCMP_OLT};

// A signed integer that orders floats as their total order does.
Value* TotalOrderKey(Builder& b, Value* value) {
  const auto width = static_cast<int>(value->getType()->getPrimitiveSizeInBits());
  Value* bits = ToBits(b, value, width);
  return b.CreateXor(bits, b.CreateLShr(b.CreateAShr(bits, static_cast<uint64_t>(width - 1)), 1));
}

Value* EmitCompare(Builder& b, const Instruction& op, ElementType type, Value* x, Value* y) {
  const auto direction = static_cast<size_t>(op.comparison_direction());
  if (IsComplex(type)) {
    const auto is_equal = [&](uint64_t part) {
      return b.CreateFCmpOEQ(b.CreateExtractElement(x, part), b.CreateExtractElement(y, part));
    };
    Value* real = is_equal(0);
    Value* both = b.CreateAnd(real, is_equal(1));
    return op.comparison_direction() == ComparisonDirection::kEq ? both : b.CreateNot(both);
  }
  const Predicate order = kSignedOrder[direction];
  if (!IsFloating(type)) {
    const bool keeps_predicate = Family(type) == TypeFamily::kSigned || llvm::CmpInst::isEquality(order);
    return b.CreateICmp(keeps_predicate ? order : llvm::CmpInst::getUnsignedPredicate(order), x, y);
  }
  x = Widen(b, x, type);
  y = Widen(b, y, type);
  if (!ComparesInTotalOrder(op)) return b.CreateFCmp(kFloatOrder[direction], x, y);
  x = TotalOrderKey(b, x);
  return b.CreateICmp(order, x, TotalOrderKey(b, y));
}

// Saturates, and makes NaN zero.
Value* FloatToInteger(Builder& b, Value* value, ElementType to) {
  const bool is_signed = Family(to) == TypeFamily::kSigned;
  return b.CreateIntrinsic(is_signed ? llvm::Intrinsic::fptosi_sat : llvm::Intrinsic::fptoui_sat,
                           {RegisterType(b, to), value->getType()}, {value});
}

}  // namespace

Value* EmitConvert(Builder& b, Value* value, ElementType from, ElementType to) {
  if (from == to) return value;
  if (IsComplex(to)) {
    Value* real = EmitConvert(b, value, from, PartType(to));
    return MakeComplex(b, real,
                       IsComplex(from) ? EmitConvert(b, b.CreateExtractElement(value, 1), PartType(from), PartType(to))
                                       : llvm::Constant::getNullValue(real->getType()));
  }
  if (IsComplex(from)) return EmitConvert(b, b.CreateExtractElement(value, uint64_t{0}), PartType(from), to);
  const bool is_signed = Family(from) == TypeFamily::kSigned;
  if (IsFloating(from)) {
    value = Widen(b, value, from);
    if (to == ElementType::kPred) return b.CreateFCmpUNE(value, llvm::Constant::getNullValue(value->getType()));
    if (!IsFloating(to)) return FloatToInteger(b, value, to);
    return IsNarrowFloat(to) ? Narrow(b, value, to) : b.CreateFPCast(value, RegisterType(b, to));
  }
  if (to == ElementType::kPred) return b.CreateIsNotNull(value);
  if (!IsFloating(to)) return b.CreateIntCast(value, RegisterType(b, to), is_signed);
  llvm::Type* wide = to == ElementType::kF64 ? b.getDoubleTy() : b.getFloatTy();
  return Narrow(b, is_signed ? b.CreateSIToFP(value, wide) : b.CreateUIToFP(value, wide), to);
}

Value* EmitArithmetic(Builder& b, Opcode opcode, ElementType type, Value* x, Value* y) {
  if (IsComplex(type)) return EmitComplexOp(b, opcode, x, y);
  if (!IsFloating(type)) return EmitIntegerOp(b, opcode, type, x, y);
  Value* first = Widen(b, x, type);
  return Narrow(b, EmitFloatOp(b, opcode, first, x == y ? first : Widen(b, y, type)), type);
}

Value* EmitElementwise(Builder& b, const Instruction& op, ElementType type, std::span<Value* const> operands) {
  Value* x = operands.front();
  Value* y = operands.back();
  switch (op.opcode()) {
    case Opcode::kCopy:
      return x;
    case Opcode::kComplex:
      return MakeComplex(b, x, y);
    case Opcode::kConvert:
      return EmitConvert(b, x, type, op.shape().type);
    case Opcode::kSelect:
      return b.CreateSelect(x, operands[1], y);
    case Opcode::kCompare:
      return EmitCompare(b, op, type, x, y);
    case Opcode::kClamp:
      return EmitArithmetic(b, Opcode::kMinimum, type, EmitArithmetic(b, Opcode::kMaximum, type, x, operands[1]), y);
    case Opcode::kIsFinite: {
      Value* magnitude = EmitFloatOp(b, Opcode::kAbs, Widen(b, x, type));
      return b.CreateFCmpONE(magnitude, llvm::ConstantFP::getInfinity(magnitude->getType()));
    }
    case Opcode::kReducePrecision: {
      return Narrow(
          b,
          EmitReducePrecision(b, Widen(b, x, type), type, op.attributes().Integer(AttributeKey::kExponentBits),
                              op.attributes().Integer(AttributeKey::kMantissaBits)),
          type);
    }
    default:
      return EmitArithmetic(b, op.opcode(), type, x, y);
  }
}

}  // namespace hlofuse::emit
