#include "hlofuse/emitters/element/scalar_ops.h"

#include "hlofuse/emitters/ir/instructions.h"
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

// A signed integer that orders floats as their total order does. It is made of the bits, as a GPU's conversions keep
// neither the sign nor the payload of a NaN.
Value* TotalOrderKey(Builder& b, Value* value, ElementType type) {
  const auto width = static_cast<uint64_t>(BitWidth(type));
  Value* bits = ToBits(b, value, BitWidth(type));
  if (!IsNarrowFloat(type)) return b.CreateXor(bits, b.CreateLShr(b.CreateAShr(bits, width - 1), 1));
  const FloatFormat format = FormatOf(type);
  bits = b.CreateZExt(bits, b.getInt32Ty());
  Value* magnitude = b.CreateAnd(bits, format.magnitude_mask());
  // A NaN that takes the place of the negative zero comes first.
  if (format.specials == FloatFormat::Specials::kNanIsNegativeZero)
    magnitude = b.CreateSelect(b.CreateICmpEQ(bits, b.getInt32(format.nan())), bits, magnitude);
  return b.CreateSelect(b.CreateIsNull(b.CreateAnd(bits, format.sign_bit())), magnitude, b.CreateNot(magnitude));
}

Value* Widened(Builder& b, Value* value, ElementType type) { return Widen(b, {value}, type).front(); }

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
  if (ComparesInTotalOrder(op)) {
    x = TotalOrderKey(b, x, type);
    return b.CreateICmp(order, x, TotalOrderKey(b, y, type));
  }
  x = Widened(b, x, type);
  return b.CreateFCmp(kFloatOrder[direction], x, Widened(b, y, type));
}

// Saturates, and makes NaN zero.
Value* FloatToInteger(Builder& b, Value* value, ElementType to) {
  namespace intrinsic = llvm::Intrinsic;
  const bool is_signed = Family(to) == TypeFamily::kSigned;
  const auto bits = static_cast<unsigned>(BitWidth(to));
  llvm::Type* type = RegisterType(b, to);
  // LLVM 19 compiles a conversion to one bit as a test for zero.
  if (bits == 1) {
    return is_signed ? b.CreateFCmpOLE(value, llvm::ConstantFP::get(value->getType(), -1))
                     : b.CreateFCmpOGE(value, llvm::ConstantFP::get(value->getType(), 1));
  }
  if (bits == 64 || value->getType()->isDoubleTy() || llvm::isa<llvm::Constant>(value))
    return b.CreateIntrinsic(is_signed ? intrinsic::fptosi_sat : intrinsic::fptoui_sat, {type, value->getType()},
                             {value});
  // From f32 to 32 bits the instruction does both by itself.
  Value* word = EmitPtx(b, is_signed ? Ptx::kTruncateToS32 : Ptx::kTruncateToU32, value);
  if (bits == 32) return word;
  const uint32_t most = (1U << (is_signed ? bits - 1 : bits)) - 1;
  word = b.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, word, b.getInt32(most));
  return b.CreateTrunc(is_signed ? b.CreateBinaryIntrinsic(intrinsic::smax, word, b.getInt32(~most)) : word, type);
}

Value* IntegerToFloat(Builder& b, Value* value, bool is_signed, llvm::Type* to) {
  const unsigned bits = value->getType()->getIntegerBitWidth();
  // LLVM 19 takes one signed bit for an unsigned one.
  if (bits == 1)
    return b.CreateSelect(value, llvm::ConstantFP::get(to, is_signed ? -1 : 1), llvm::ConstantFP::get(to, 0));
  // A GPU converts 32 bits faster than fewer.
  if (bits < 32) value = b.CreateIntCast(value, b.getInt32Ty(), is_signed);
  return is_signed ? b.CreateSIToFP(value, to) : b.CreateUIToFP(value, to);
}

// Between types that are not complex.
Values ConvertLanes(Builder& b, Values values, ElementType from, ElementType to) {
  if (from == to) return values;
  const bool is_signed = Family(from) == TypeFamily::kSigned;
  llvm::Type* wide = to == ElementType::kF64 ? b.getDoubleTy() : b.getFloatTy();
  const auto convert = [&](Value* value) {
    if (!IsFloating(from)) {
      if (to == ElementType::kPred) return b.CreateIsNotNull(value);
      return IsFloating(to) ? IntegerToFloat(b, value, is_signed, wide)
                            : b.CreateIntCast(value, RegisterType(b, to), is_signed);
    }
    if (to == ElementType::kPred) return b.CreateFCmpUNE(value, llvm::Constant::getNullValue(value->getType()));
    if (!IsFloating(to)) return FloatToInteger(b, value, to);
    return IsNarrowFloat(to) ? value : b.CreateFPCast(value, wide);
  };
  values = Widen(b, values, from);
  for (Value*& each : values) each = convert(each);
  return Narrow(b, values, to);
}

Values EmitArithmeticOnLanes(Builder& b, Opcode opcode, ElementType type, Values x, const Values& y) {
  if (IsNarrowFloat(type)) return EmitNarrowFloatOp(b, opcode, type, x, y);
  for (size_t lane = 0; lane < x.size(); ++lane) {
    x[lane] = IsComplex(type)    ? EmitComplexOp(b, opcode, x[lane], y[lane])
              : IsFloating(type) ? EmitFloatOp(b, opcode, x[lane], y[lane])
                                 : EmitIntegerOp(b, opcode, type, x[lane], y[lane]);
  }
  return x;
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
  return ConvertLanes(b, {IsComplex(from) ? b.CreateExtractElement(value, uint64_t{0}) : value}, PartType(from), to)
      .front();
}

Value* EmitArithmetic(Builder& b, Opcode opcode, ElementType type, Value* x, Value* y) {
  return EmitArithmeticOnLanes(b, opcode, type, {x}, {y}).front();
}

Values EmitElementwise(Builder& b, const Instruction& op, ElementType type, std::span<const Values> operands) {
  const Values& x = operands.front();
  const Values& y = operands.back();
  const auto each_lane = [&](absl::FunctionRef<Value*(size_t)> emit) {
    Values values;
    for (size_t lane = 0; lane < x.size(); ++lane) values.push_back(emit(lane));
    return values;
  };
  switch (op.opcode()) {
    case Opcode::kCopy:
      return x;
    case Opcode::kComplex:
      return each_lane([&](size_t lane) { return MakeComplex(b, x[lane], y[lane]); });
    case Opcode::kConvert:
      if (!IsComplex(type) && !IsComplex(op.shape().type)) return ConvertLanes(b, x, type, op.shape().type);
      return each_lane([&](size_t lane) { return EmitConvert(b, x[lane], type, op.shape().type); });
    case Opcode::kSelect:
      if (type == ElementType::kBF16 && x.size() == 1) return {SelectBF16(b, x[0], operands[1][0], y[0])};
      return each_lane([&](size_t lane) { return b.CreateSelect(x[lane], operands[1][lane], y[lane]); });
    case Opcode::kCompare:
      return each_lane([&](size_t lane) { return EmitCompare(b, op, type, x[lane], y[lane]); });
    case Opcode::kClamp:
      return EmitArithmeticOnLanes(b, Opcode::kMinimum, type,
                                   EmitArithmeticOnLanes(b, Opcode::kMaximum, type, x, operands[1]), y);
    case Opcode::kIsFinite:
      return each_lane([&](size_t lane) {
        Value* magnitude = EmitFloatOp(b, Opcode::kAbs, Widened(b, x[lane], type));
        return b.CreateFCmpONE(magnitude, llvm::ConstantFP::getInfinity(magnitude->getType()));
      });
    case Opcode::kReducePrecision: {
      Values values = Widen(b, x, type);
      for (Value*& each : values) {
        each = EmitReducePrecision(b, each, type, op.attributes().Integer(AttributeKey::kExponentBits),
                                   op.attributes().Integer(AttributeKey::kMantissaBits));
      }
      return Narrow(b, values, type);
    }
    default:
      return EmitArithmeticOnLanes(b, op.opcode(), type, x, y);
  }
}

}  // namespace hlofuse::emit
