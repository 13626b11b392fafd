#include "hlofuse/emitters/ir/words.h"

#include "hlofuse/emitters/ir/instructions.h"

namespace hlofuse::emit {
namespace {

// Null unless the pieces lie side by side in one word.
Value* JoinedAlready(Builder& b, std::span<Value* const> pieces) {
  const unsigned bits = pieces.front()->getType()->getIntegerBitWidth();
  const Cut first = CutOf(pieces.front());
  unsigned length = 0;
  for (Value* each : pieces) {
    const Cut place = CutOf(each);
    if (place.word != first.word || place.first_bit != first.first_bit + length) return nullptr;
    length += bits;
  }
  const bool fits = first.first_bit + length <= first.word->getType()->getIntegerBitWidth();
  return fits ? PieceOf(b, first.word, first.first_bit, length) : nullptr;
}

// The two bytes are the lowest of a word whose others are of no interest.
Value* JoinBytes(Builder& b, Value* low, Value* high) {
  const auto locate = [&](Value* byte) {
    const Cut place = CutOf(byte);
    const bool is_in_word = place.first_bit % 8 == 0 && place.first_bit + 8 <= 32;
    return Cut{b.CreateZExtOrTrunc(is_in_word ? place.word : byte, b.getInt32Ty()), is_in_word ? place.first_bit : 0};
  };
  const Cut first = locate(low);
  const Cut second = locate(high);
  // Each hexadecimal digit picks one of the eight bytes of two words.
  const unsigned picks = first.first_bit / 8 | (4 + second.first_bit / 8) << 4;
  return EmitPtx(b, Ptx::kPermuteBytes, {first.word, second.word, b.getInt32(picks)});
}

}  // namespace

Cut CutOf(Value* piece) {
  const auto* cut = llvm::dyn_cast<llvm::TruncInst>(piece);
  if (cut == nullptr) return {piece, 0};
  const auto* shift = llvm::dyn_cast<llvm::BinaryOperator>(cut->getOperand(0));
  const auto* distance = shift != nullptr && shift->getOpcode() == llvm::Instruction::LShr
                             ? llvm::dyn_cast<llvm::ConstantInt>(shift->getOperand(1))
                             : nullptr;
  const unsigned room = cut->getSrcTy()->getIntegerBitWidth() - cut->getDestTy()->getIntegerBitWidth();
  if (distance == nullptr || distance->getValue().ugt(room)) return {cut->getOperand(0), 0};
  return {shift->getOperand(0), static_cast<unsigned>(distance->getZExtValue())};
}

Value* PieceOf(Builder& b, Value* word, unsigned first_bit, unsigned bits) {
  return b.CreateTrunc(first_bit == 0 ? word : b.CreateLShr(word, first_bit), b.getIntNTy(bits));
}

Value* JoinPieces(Builder& b, std::span<Value* const> pieces) {
  if (Value* word = JoinedAlready(b, pieces)) return word;
  if (pieces.size() == 4) {
    Value* low = JoinPieces(b, pieces.first(2));
    return JoinPieces(b, Values{low, JoinPieces(b, pieces.last(2))});
  }
  if (pieces.front()->getType()->isIntegerTy(8)) return PieceOf(b, JoinBytes(b, pieces.front(), pieces.back()), 0, 16);
  Value* pair = llvm::PoisonValue::get(llvm::FixedVectorType::get(b.getInt16Ty(), 2));
  pair = b.CreateInsertElement(b.CreateInsertElement(pair, pieces.front(), uint64_t{0}), pieces.back(), 1);
  return b.CreateBitCast(pair, b.getInt32Ty());
}

}  // namespace hlofuse::emit
