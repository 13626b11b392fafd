// Narrow floats two at a time. A GPU rounds a pair faster than it rounds one value, and adds or multiplies a pair in
// one instruction. The results are those of computing in f32 and rounding. narrow_floats.cc has the ways that need no
// such instruction.

#include <algorithm>
#include <numbers>
#include <optional>

#include "llvm/IR/PatternMatch.h"

#include "hlofuse/emitters/element/scalar_ops.h"
#include "hlofuse/emitters/ir/instructions.h"
#include "hlofuse/emitters/ir/words.h"
#include "hlofuse/hlo/element.h"
#include "hlofuse/hlo/float_format.h"

namespace hlofuse::emit {
namespace {

constexpr uint32_t kBothHalves = 0x10001;
constexpr char kHighHalf[] = "hlofuse.high_half";

// Gives the halves of what `make` returns for each two lanes. An odd lane is paired with itself.
Values ByPairs(Builder& b, size_t lanes, absl::FunctionRef<Value*(size_t low, size_t high)> make) {
  Values values;
  for (size_t low = 0; low < lanes; low += 2) {
    Value* pair = make(low, std::min(low + 1, lanes - 1));
    const unsigned bits = pair->getType()->getIntegerBitWidth() / 2;
    values.push_back(PieceOf(b, pair, 0, bits));
    if (low + 1 < lanes) values.push_back(PieceOf(b, pair, bits, bits));
  }
  return values;
}

bool AreConstants(const Values& values) {
  return std::ranges::all_of(values, [](const Value* each) { return llvm::isa<llvm::Constant>(each); });
}

std::optional<Ptx> RoundingOfPairs(ElementType type) {
  switch (type) {
      // clang-format off
    case ElementType::kF16: return Ptx::kRoundToF16Pair;
    case ElementType::kBF16: return Ptx::kRoundToBF16Pair;
    case ElementType::kF8E4M3FN: return Ptx::kSaturateToE4M3Pair;
    case ElementType::kF8E5M2: return Ptx::kSaturateToE5M2Pair;
    default: return std::nullopt;
      // clang-format on
  }
}

// The hardware saturates, and XLA does not. What overflows gets the next code: a NaN, or for f8e5m2 an infinity.
Value* UndoSaturation(Builder& b, Value* pair, ElementType type, Value* low, Value* high) {
  const FloatFormat format = FormatOf(type);
  const double largest = ToDouble(type, {format.largest_finite()});
  const double tie = largest + (largest - ToDouble(type, {format.largest_finite() - 1})) / 2;
  const auto beyond = format.largest_finite() % 2 == 0 ? llvm::CmpInst::FCMP_OGT : llvm::CmpInst::FCMP_OGE;
  Value* word = b.CreateZExt(pair, b.getInt32Ty());
  for (const auto& [value, step] : {std::pair(low, 1U), std::pair(high, 1U << 8)}) {
    Value* size = EmitFloatOp(b, Opcode::kAbs, value);
    Value* overflows = b.CreateFCmp(beyond, size, llvm::ConstantFP::get(size->getType(), tie));
    word = b.CreateSelect(overflows, b.CreateAdd(word, b.getInt32(step)), word);
  }
  return PieceOf(b, word, 0, 16);
}

Value* PackedArithmetic(Builder& b, Opcode opcode, ElementType type, Value* x, Value* y) {
  const bool is_f16 = type == ElementType::kF16;
  const auto both = [&](double number) {
    return b.getInt32(static_cast<uint32_t>(FromDouble(type, number).bits) * kBothHalves);
  };
  // sm_80 has only this for bf16. ptxas finds the plain sum or product where there is one.
  const Ptx fma = is_f16 ? Ptx::kFmaF16Pair : Ptx::kFmaBF16Pair;
  switch (opcode) {
      // clang-format off
    case Opcode::kAbs: return b.CreateAnd(x, b.CreateNot(both(-0.0)));
    case Opcode::kNegate: return b.CreateXor(x, both(-0.0));
    case Opcode::kAdd: return EmitPtx(b, fma, {x, both(1), y});
    case Opcode::kSubtract: return EmitPtx(b, fma, {y, both(-1), x});
    case Opcode::kMultiply: return EmitPtx(b, fma, {x, y, both(-0.0)});
    case Opcode::kMaximum: return EmitPtx(b, is_f16 ? Ptx::kMaxF16Pair : Ptx::kMaxBF16Pair, {x, y});
    default: return EmitPtx(b, is_f16 ? Ptx::kMinF16Pair : Ptx::kMinBF16Pair, {x, y});
      // clang-format on
  }
}

bool HasPackedArithmetic(const Builder& b, Opcode opcode, ElementType type) {
  using enum Opcode;
  if (BitWidth(type) != 16) return false;
  if (opcode == kMaximum || opcode == kMinimum) return HasInstruction(b, Ptx::kMaxF16Pair);
  if (opcode == kAdd || opcode == kSubtract || opcode == kMultiply)
    return HasInstruction(b, type == ElementType::kF16 ? Ptx::kFmaF16Pair : Ptx::kFmaBF16Pair);
  return opcode == kAbs || opcode == kNegate;
}

// As in XLA, a result that keeps so few bits takes the hardware's exponential and logarithm.
Value* EmitBeforeRounding(Builder& b, Opcode opcode, Value* x, Value* y) {
  const auto number = [&](double value) { return llvm::ConstantFP::get(b.getFloatTy(), value); };
  if (opcode == Opcode::kExponential) return EmitPtx(b, Ptx::kExp2, b.CreateFMul(x, number(std::numbers::log2e)));
  if (opcode == Opcode::kLog) return b.CreateFMul(EmitPtx(b, Ptx::kLog2, x), number(std::numbers::ln2));
  return EmitFloatOp(b, opcode, x, y);
}

// Whether the low half of a word is sure to be zero, as it is in a bf16 that was widened.
bool IsHighHalf(Value* word) {
  using namespace llvm::PatternMatch;
  if (const auto* choice = llvm::dyn_cast<llvm::Instruction>(word); choice != nullptr && choice->hasMetadata(kHighHalf))
    return true;
  if (const auto* call = llvm::dyn_cast<llvm::CallInst>(word))
    return PtxOf(*call) == Ptx::kRoundToBF16Pair && match(call->getArgOperand(1), m_PosZeroFP());
  return match(word, m_Shl(m_Value(), m_SpecificInt(16))) || match(word, m_And(m_Value(), m_SpecificInt(0xffff0000)));
}

// The word of an f32 that needs no rounding to become a bf16, or null.
Value* ExactBF16(Value* wide) {
  auto* cast = llvm::dyn_cast<llvm::BitCastInst>(wide);
  return cast != nullptr && IsHighHalf(cast->getOperand(0)) ? cast->getOperand(0) : nullptr;
}

// A bf16 is the high half of an f32.
Value* WidenBF16(Builder& b, Value* value) {
  const auto [word, first_bit] = CutOf(value);
  if (!word->getType()->isIntegerTy(32) || first_bit % 16 != 0) return WidenOne(b, value, ElementType::kBF16);
  const auto* call = llvm::dyn_cast<llvm::CallInst>(word);
  Value* bits = nullptr;
  if (first_bit == 16 && IsHighHalf(word)) {
    bits = word;
  } else if (call != nullptr && PtxOf(*call) == Ptx::kRoundToBF16Pair) {
    Value* unrounded = call->getArgOperand(first_bit == 0 ? 1 : 0);
    bits = EmitPtx(b, Ptx::kRoundToBF16Pair, {unrounded, llvm::ConstantFP::get(b.getFloatTy(), 0)});
  } else {
    bits = first_bit == 0 ? b.CreateShl(word, 16) : b.CreateAnd(word, 0xffff0000);
  }
  return b.CreateBitCast(bits, b.getFloatTy());
}

}  // namespace

Values Widen(Builder& b, Values values, ElementType type) {
  if (!IsNarrowFloat(type)) return values;
  if (type == ElementType::kF8E4M3FN && HasInstruction(b, Ptx::kE4M3PairToF16Pair) && !AreConstants(values)) {
    values = ByPairs(b, values.size(), [&](size_t low, size_t high) {
      Value* pair =
          low == high ? b.CreateZExt(values[low], b.getInt16Ty()) : JoinPieces(b, Values{values[low], values[high]});
      return EmitPtx(b, Ptx::kE4M3PairToF16Pair, pair);
    });
    type = ElementType::kF16;
  }
  for (Value*& each : values) each = type == ElementType::kBF16 ? WidenBF16(b, each) : WidenOne(b, each, type);
  return values;
}

Values Narrow(Builder& b, Values values, ElementType type) {
  if (!IsNarrowFloat(type)) return values;
  for (Value*& each : values) each = each->getType()->isDoubleTy() ? RoundToOddFloat(b, each) : each;
  if (type == ElementType::kBF16 && std::ranges::all_of(values, ExactBF16)) {
    for (Value*& each : values) each = PieceOf(b, ExactBF16(each), 16, 16);
    return values;
  }
  const std::optional<Ptx> rounding = RoundingOfPairs(type);
  if (!rounding || !HasInstruction(b, *rounding) || AreConstants(values)) {
    for (Value*& each : values) each = NarrowOne(b, each, type);
    return values;
  }
  return ByPairs(b, values.size(), [&](size_t low, size_t high) {
    Value* upper = low == high ? llvm::ConstantFP::get(b.getFloatTy(), 0) : values[high];
    Value* pair = EmitPtx(b, *rounding, {upper, values[low]});
    return BitWidth(type) == 16 ? pair : UndoSaturation(b, pair, type, values[low], upper);
  });
}

// A reduction's combiner that chooses between bf16 values widens its choice at once, and narrows it the next time.
Value* SelectBF16(Builder& b, Value* condition, Value* x, Value* y) {
  Value* first = b.CreateBitCast(WidenBF16(b, x), b.getInt32Ty());
  Value* word = b.CreateSelect(condition, first, b.CreateBitCast(WidenBF16(b, y), b.getInt32Ty()));
  if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(word))
    choice->setMetadata(kHighHalf, llvm::MDNode::get(b.getContext(), {}));
  return PieceOf(b, word, 16, 16);
}

Values EmitNarrowFloatOp(Builder& b, Opcode opcode, ElementType type, const Values& x, const Values& y) {
  if (HasPackedArithmetic(b, opcode, type)) {
    return ByPairs(b, x.size(), [&](size_t low, size_t high) {
      Value* first = JoinPieces(b, Values{x[low], x[high]});
      return PackedArithmetic(b, opcode, type, first, x == y ? first : JoinPieces(b, Values{y[low], y[high]}));
    });
  }
  Values values = Widen(b, x, type);
  const Values others = x == y ? values : Widen(b, y, type);
  for (size_t lane = 0; lane < values.size(); ++lane)
    values[lane] = EmitBeforeRounding(b, opcode, values[lane], others[lane]);
  return Narrow(b, values, type);
}

}  // namespace hlofuse::emit
