#include "hlofuse/emitters/ir/types.h"

namespace hlofuse::emit {

llvm::Type* RegisterType(Builder& b, ElementType type) {
  if (IsComplex(type)) return llvm::FixedVectorType::get(RegisterType(b, PartType(type)), 2);
  if (type == ElementType::kF32) return b.getFloatTy();
  if (type == ElementType::kF64) return b.getDoubleTy();
  return b.getIntNTy(type == ElementType::kPred ? 1 : static_cast<unsigned>(BitWidth(type)));
}

Value* ConstantOf(Builder& b, ElementType type, Element element) {
  const auto part = [&](uint64_t bits) {
    return llvm::cast<llvm::Constant>(FromBits(b, b.getInt64(bits), PartType(type)));
  };
  return IsComplex(type) ? llvm::ConstantVector::get({part(element.bits), part(element.imaginary_bits)})
                         : part(element.bits);
}

Value* ToBits(Builder& b, Value* value, int bits) {
  const auto own = static_cast<unsigned>(value->getType()->getPrimitiveSizeInBits());
  return b.CreateZExtOrTrunc(b.CreateBitCast(value, b.getIntNTy(own)), b.getIntNTy(static_cast<unsigned>(bits)));
}

Value* FromBits(Builder& b, Value* bits, ElementType type) {
  Value* own = b.CreateZExtOrTrunc(bits, b.getIntNTy(static_cast<unsigned>(BitWidth(type))));
  return type == ElementType::kPred ? b.CreateIsNotNull(own) : b.CreateBitCast(own, RegisterType(b, type));
}

}  // namespace hlofuse::emit
