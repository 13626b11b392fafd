#include "hlofuse/emitters/ir/memory.h"

#include <algorithm>
#include <numeric>

#include "hlofuse/emitters/ir/instructions.h"
#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/emitters/ir/words.h"

namespace hlofuse::emit {
namespace {

constexpr int kWidestAccessBits = 128;
constexpr int kWordBits = 32;
constexpr int kVectorAtomicsCapability = 90;

// Calls `visit` with the lanes of each aligned run of adjacent slots.
void ForEachRun(Code& code, const MemRef& memref, std::span<const Index> slots, int widest_bits,
                absl::FunctionRef<void(std::span<const size_t>)> visit) {
  absl::InlinedVector<size_t, 16> order(slots.size());
  for (size_t lane = 0; lane < order.size(); ++lane) order[lane] = lane;
  std::ranges::sort(order, {}, [&](size_t lane) { return std::pair(slots[lane], lane); });
  for (std::span<const size_t> rest = order; !rest.empty();) {
    const Index first = slots[rest.front()];
    int64_t adjacent = 1;
    while (adjacent < std::ssize(rest) && slots[rest[static_cast<size_t>(adjacent)]] == first + adjacent) ++adjacent;
    int64_t count = widest_bits / memref.slot_bits;
    while (count > adjacent || !code.algebra().IsMultiple(first, count)) count /= 2;
    visit(rest.first(static_cast<size_t>(count)));
    rest = rest.subspan(static_cast<size_t>(count));
  }
}

// ptxas makes one instruction of a wide multiplication and an addition, and three of what LLVM writes unoptimised.
Value* Advance(Builder& b, Value* start, Value* units, int unit_bytes) {
  if (unit_bytes > 1 && units->getType()->isIntegerTy(32) &&
      start->getType()->getPointerAddressSpace() == kGlobalSpace) {
    return b.CreateGEP(b.getInt8Ty(), start,
                       EmitPtx(b, Ptx::kMultiplyWide, {units, b.getInt32(static_cast<uint32_t>(unit_bytes))}));
  }
  return b.CreateGEP(llvm::ArrayType::get(b.getInt8Ty(), static_cast<uint64_t>(unit_bytes)), start, units);
}

// The constant is added last, where it can become part of the instruction.
Value* UnitAddress(Code& code, Value* start, Index unit, int unit_bits) {
  Builder& b = code.builder();
  Value* address = code.Recall(start, static_cast<uint32_t>(unit_bits), {unit.sum});
  if (address == nullptr) {
    address = unit.is_constant() ? start : Advance(b, start, code.Materialize(Index{unit.sum}), unit_bits / 8);
    code.Remember(start, static_cast<uint32_t>(unit_bits), {unit.sum}, address);
  }
  return unit.constant == 0
             ? address
             : b.CreateConstGEP1_64(b.getInt8Ty(), address, static_cast<uint64_t>(unit.constant * unit_bits / 8));
}

// The unit of memory that holds a slot, and the slot's first bit in it.
std::pair<Value*, Value*> Locate(Code& code, const MemRef& memref, Index slot, int unit_bits) {
  IndexAlgebra& algebra = code.algebra();
  const int64_t slots_per_unit = unit_bits / memref.slot_bits;
  return {UnitAddress(code, memref.start, algebra.Quotient(slot, slots_per_unit), unit_bits),
          code.Materialize(algebra.Times(algebra.Remainder(slot, slots_per_unit), memref.slot_bits))};
}

// A run of slots moves as one integer, or as a vector of words.
struct Access {
  Access(Builder& b, const MemRef& memref, size_t count)
      : bits(static_cast<int>(count) * memref.slot_bits),
        word_bits(std::min(bits, memref.slot_bits > kWordBits ? 2 * kWordBits : kWordBits)),
        word(b.getIntNTy(static_cast<unsigned>(word_bits))),
        type(bits == word_bits ? word : llvm::FixedVectorType::get(word, static_cast<unsigned>(bits / word_bits))),
        alignment(static_cast<uint64_t>(bits / 8)) {}

  int bits;
  int word_bits;
  llvm::Type* word;
  llvm::Type* type;
  llvm::Align alignment;
};

Value* LoadAt(Builder& b, const MemRef& memref, llvm::Type* type, Value* address, llvm::Align alignment) {
  llvm::LoadInst* load = b.CreateAlignedLoad(type, address, alignment, memref.is_volatile);
  if (memref.is_read_only)
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b.getContext(), {}));
  return load;
}

void LoadRun(Code& code, const MemRef& memref, Index first, std::span<const size_t> lanes, Values& values) {
  Builder& b = code.builder();
  const int unit_bits = std::max(8, memref.slot_bits);
  const auto [address, first_bit] = Locate(code, memref, first, unit_bits);
  const Access access(b, memref, std::max(lanes.size(), static_cast<size_t>(unit_bits / memref.slot_bits)));
  // All that is known of the alignment, for a later pass that joins neighbouring loads.
  int known_bits = access.bits;
  while (known_bits < kWidestAccessBits && code.algebra().IsMultiple(first, 2 * known_bits / memref.slot_bits))
    known_bits *= 2;
  const llvm::Align alignment(static_cast<uint64_t>(known_bits / 8));
  Value* loaded = LoadAt(b, memref, access.type, address,
                         memref.slot_bits >= 8 && memref.is_read_only ? alignment : access.alignment);
  if (memref.slot_bits == kWidestAccessBits) {
    values[lanes.front()] = b.CreateBitCast(loaded, RegisterType(b, memref.type));
    return;
  }
  if (static_cast<int>(lanes.size()) * memref.slot_bits < 8)
    loaded = b.CreateLShr(loaded, b.CreateTrunc(first_bit, access.type));
  Value* word = loaded;
  int bit = 0;
  for (const size_t lane : lanes) {
    const auto shift = static_cast<uint64_t>(bit % access.word_bits);
    if (shift == 0 && access.type != access.word)
      word = b.CreateExtractElement(loaded, static_cast<uint64_t>(bit / access.word_bits));
    values[lane] = FromBits(b, shift == 0 ? word : b.CreateLShr(word, shift), memref.type);
    bit += memref.slot_bits;
  }
}

// Adds the slots between those that lie in one aligned vector, as one load is cheaper than several that meet the same
// sectors. The given slots stay first.
Indices FillGaps(Code& code, const MemRef& memref, std::span<const Index> slots) {
  Indices filled(slots.begin(), slots.end());
  if (!memref.is_read_only || memref.slot_count == 0) return filled;
  Indices sorted = filled;
  std::ranges::sort(sorted);
  for (auto* at = sorted.begin(); at != sorted.end();) {
    int64_t widest = std::gcd<int64_t>(kWidestAccessBits / memref.slot_bits, memref.slot_count);
    while (!code.algebra().IsMultiple({at->sum}, widest)) widest /= 2;
    const auto start_of = [&](int64_t count) { return Index{at->sum, at->constant & -count}; };
    auto* end = std::lower_bound(at, sorted.end(), start_of(widest) + widest);
    int64_t count = 1;
    while (*(end - 1) >= start_of(count) + count) count *= 2;
    for (int64_t step = 0; step < count; ++step) {
      if (!std::binary_search(at, end, start_of(count) + step)) filled.push_back(start_of(count) + step);
    }
    at = end;
  }
  return filled;
}

// The words that hold a run's elements.
Values PackRun(Builder& b, const MemRef& memref, std::span<const size_t> lanes, std::span<Value* const> values) {
  const int word_bits = Access(b, memref, lanes.size()).word_bits;
  const auto per_word = static_cast<size_t>(word_bits / memref.slot_bits);
  Values words;
  for (; !lanes.empty(); lanes = lanes.subspan(per_word)) {
    Values pieces;
    for (const size_t lane : lanes.first(per_word)) pieces.push_back(values[lane]);
    if (per_word > 1 && memref.slot_bits >= 8) {
      for (Value*& each : pieces) each = ToBits(b, each, memref.slot_bits);
      words.push_back(JoinPieces(b, pieces));
      continue;
    }
    Value*& word = words.emplace_back(ToBits(b, pieces.front(), word_bits));
    for (size_t at = 1; at < per_word; ++at)
      word =
          b.CreateOr(word, b.CreateShl(ToBits(b, pieces[at], word_bits), at * static_cast<size_t>(memref.slot_bits)));
  }
  return words;
}

void StoreRun(Code& code, const MemRef& memref, Index first, std::span<const size_t> lanes,
              std::span<Value* const> values) {
  Builder& b = code.builder();
  const Access access(b, memref, lanes.size());
  const Values words =
      memref.slot_bits == kWidestAccessBits ? Values{values[lanes.front()]} : PackRun(b, memref, lanes, values);
  Value* stored = words.front();
  if (words.size() > 1) {
    stored = llvm::PoisonValue::get(access.type);
    for (size_t at = 0; at < words.size(); ++at) stored = b.CreateInsertElement(stored, words[at], at);
  }
  b.CreateAlignedStore(stored, Locate(code, memref, first, std::max(8, memref.slot_bits)).first, access.alignment,
                       memref.is_volatile);
}

// ptxas makes a compare-and-swap loop of a 16-bit atomic add, but not of one that adds -0 to the neighbour.
void AddBesideZero(Code& code, const MemRef& memref, Index slot, Value* value, Ptx add_pairs) {
  Builder& b = code.builder();
  const auto [address, first_bit] = Locate(code, memref, slot, kWordBits);
  constexpr uint32_t kNegativeZeros = 0x80008000;
  Value* change = b.CreateZExt(b.CreateXor(value, kNegativeZeros >> 16), b.getInt32Ty());
  EmitPtx(b, add_pairs, {address, b.CreateXor(b.CreateShl(change, first_bit), kNegativeZeros)});
}

}  // namespace

Value* AddressOf(Code& code, const MemRef& memref, Index slot) {
  return UnitAddress(code, memref.start, slot, memref.slot_bits);
}

Values Load(Code& code, const MemRef& memref, std::span<const Index> slots) {
  const Indices filled = FillGaps(code, memref, slots);
  Values values(filled.size());
  ForEachRun(code, memref, filled, kWidestAccessBits,
             [&](std::span<const size_t> lanes) { LoadRun(code, memref, filled[lanes.front()], lanes, values); });
  values.resize(slots.size());
  return values;
}

void Store(Code& code, const MemRef& memref, std::span<const Index> slots, std::span<Value* const> values) {
  ForEachRun(code, memref, slots, kWidestAccessBits, [&](std::span<const size_t> lanes) {
    if (static_cast<int>(lanes.size()) * memref.slot_bits >= 8)
      return StoreRun(code, memref, slots[lanes.front()], lanes, values);
    // Another thread owns the rest of the byte.
    for (const size_t lane : lanes) UpdateAtomically(code, memref, slots[lane], [&](Value*) { return values[lane]; });
  });
}

bool HasAtomicFloatAdd(const Builder& b, const MemRef& memref) {
  const ElementType type = memref.type;
  if (memref.slot_bits != BitWidth(type)) return false;
  return type == ElementType::kF32 || type == ElementType::kF16 ||
         (type == ElementType::kBF16 && HasInstruction(b, Ptx::kAtomicAddBF16Pairs));
}

void AddFloatsAtomically(Code& code, const MemRef& memref, std::span<const Index> slots,
                         std::span<Value* const> values) {
  Builder& b = code.builder();
  const bool is_f16 = memref.type == ElementType::kF16;
  const bool is_f32 = memref.type == ElementType::kF32;
  const Ptx add_words = is_f32 ? Ptx::kAtomicAddF32s : is_f16 ? Ptx::kAtomicAddF16Pairs : Ptx::kAtomicAddBF16Pairs;
  const int widest_bits = ComputeCapability(b) >= kVectorAtomicsCapability ? kWidestAccessBits : kWordBits;
  ForEachRun(code, memref, slots, widest_bits, [&](std::span<const size_t> lanes) {
    const Index first = slots[lanes.front()];
    const bool is_half_word = !is_f32 && lanes.size() == 1;
    if (is_half_word && memref.slot_count % 2 == 0)
      return AddBesideZero(code, memref, first, values[lanes.front()], add_words);
    llvm::SmallVector<Value*> operands = {AddressOf(code, memref, first)};
    for (Value* word : PackRun(b, memref, lanes, values))
      operands.push_back(is_f32 ? b.CreateBitCast(word, b.getFloatTy()) : word);
    EmitPtx(b, !is_half_word ? add_words : is_f16 ? Ptx::kAtomicAddF16 : Ptx::kAtomicAddBF16, operands);
  });
}

void UpdateAtomically(Code& code, const MemRef& memref, Index slot, absl::FunctionRef<Value*(Value*)> update) {
  Builder& b = code.builder();
  const int word_bits = std::max(kWordBits, memref.slot_bits);
  llvm::IntegerType* type = b.getIntNTy(static_cast<unsigned>(word_bits));
  const llvm::Align alignment(static_cast<uint64_t>(word_bits / 8));
  const std::pair<Value*, Value*> place = Locate(code, memref, slot, word_bits);
  Value* shift = b.CreateZExt(place.second, type);
  Value* mask = llvm::ConstantInt::get(
      type, llvm::APInt::getLowBitsSet(type->getBitWidth(), static_cast<unsigned>(memref.slot_bits)));
  Value* others = b.CreateNot(b.CreateShl(mask, shift));
  code.Repeat(b.CreateAlignedLoad(type, place.first, alignment), [&](Value* old) {
    Value* updated = ToBits(b, update(FromBits(b, b.CreateLShr(old, shift), memref.type)), word_bits);
    Value* word = b.CreateOr(b.CreateAnd(old, others), b.CreateShl(updated, shift));
    Value* swap = b.CreateAtomicCmpXchg(place.first, old, word, alignment, llvm::AtomicOrdering::Monotonic,
                                        llvm::AtomicOrdering::Monotonic);
    return std::pair(b.CreateExtractValue(swap, 0), b.CreateExtractValue(swap, 1));
  });
}

}  // namespace hlofuse::emit
