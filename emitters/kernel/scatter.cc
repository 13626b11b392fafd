// A thread for each update. A window that does not fit whole is dropped.

#include <optional>

#include "hlofuse/emitters/kernel/emitters.h"
#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse::emit {
namespace {

using AtomicOp = llvm::AtomicRMWInst::BinOp;

// The instruction that does the whole update, if the hardware has one.
std::optional<AtomicOp> AtomicFor(std::optional<Opcode> combiner, ElementType type) {
  if (!combiner || BitWidth(type) < 32) return std::nullopt;
  if (!IsInteger(type)) return combiner == Opcode::kAdd ? std::optional(AtomicOp::FAdd) : std::nullopt;
  const bool is_signed = Family(type) == TypeFamily::kSigned;
  switch (*combiner) {
      // clang-format off
    case Opcode::kAdd: return AtomicOp::Add;
    case Opcode::kAnd: return AtomicOp::And;
    case Opcode::kMaximum: return is_signed ? AtomicOp::Max : AtomicOp::UMax;
    case Opcode::kMinimum: return is_signed ? AtomicOp::Min : AtomicOp::UMin;
    case Opcode::kOr: return AtomicOp::Or;
    case Opcode::kXor: return AtomicOp::Xor;
    default: return std::nullopt;
      // clang-format on
  }
}

void CombineAtomically(Block& block, OpId scatter, const MemRef& memref, Index target, Value* update) {
  Builder& b = block.builder();
  const Body& body = block.body();
  const std::optional<AtomicOp> atomic =
      AtomicFor(native::SimpleCombiner(body.module(), *body[scatter].instruction), memref.type);
  if (!atomic) {
    return UpdateAtomically(block.code(), memref, target,
                            [&](Value* old) { return block.evaluator().Call(scatter, Values{old, update}).front(); });
  }
  Value* address = AddressOf(block.code(), memref, target);
  for (uint64_t part = 0; part < (IsComplex(memref.type) ? 2 : 1); ++part) {
    Value* value = IsComplex(memref.type) ? b.CreateExtractElement(update, part) : update;
    b.CreateAtomicRMW(*atomic, b.CreateConstGEP1_64(value->getType(), address, part), value, {},
                      llvm::AtomicOrdering::Monotonic);
  }
}

void Combine(Block& block, const native::Buffer& window, Offsets targets, Values updates) {
  const Op& scatter = block.body()[window.owner];
  const MemRef memref = block.MemRefOf(window);
  if (!OverwritesTarget({block.body().module(), scatter.ref})) {
    if (!HasUniqueIndices(*scatter.instruction)) {
      if (native::SimpleCombiner(block.body().module(), *scatter.instruction) == Opcode::kAdd &&
          HasAtomicFloatAdd(block.builder(), memref))
        return AddFloatsAtomically(block.code(), memref, targets, updates);
      for (size_t lane = 0; lane < targets.size(); ++lane)
        CombineAtomically(block, window.owner, memref, targets[lane], updates[lane]);
      return;
    }
    const Values old = Load(block.code(), memref, targets);
    for (size_t lane = 0; lane < targets.size(); ++lane)
      updates[lane] = block.evaluator().Call(window.owner, Values{old[lane], updates[lane]}).front();
  }
  Store(block.code(), memref, targets, updates);
}

}  // namespace

void EmitScatter(Block& block, const native::Buffer& window, Offsets offsets) {
  Code& code = block.code();
  const Op& scatter = block.body()[window.owner];
  const Shape& updates = *block.body()[window.op].shape;
  std::vector<Indices> targets;
  std::vector<Condition> conditions(offsets.size());
  for (Condition& fits : conditions) {
    const Indices coordinates = CoordinatesIn(code, updates, offsets[targets.size()]);
    Indices& target = targets.emplace_back(coordinates.begin() + 1, coordinates.end());
    int64_t component = 0;
    for (const int64_t d : scatter.instruction->attributes().List(AttributeKey::kScatterDimsToOperandDims)) {
      const int64_t limit = scatter.shape->size_of(d) - updates.size_of(d + 1) + 1;
      const Index start = block.evaluator().StartIndex(window.owner, coordinates.front(), component++, limit);
      block.algebra().RequireBelow(start, limit, fits);
      target[static_cast<size_t>(d)] = block.algebra().Add(target[static_cast<size_t>(d)], start);
    }
  }
  // Before the branch, so that these loads need not wait for those of the indices.
  const Values values = block.evaluator().Evaluate(window.op, offsets);
  ForEachCondition(conditions, [&](const Condition& fits, const Lanes& lanes) {
    code.If(fits, [&] {
      Indices slots;
      Values own;
      for (const size_t lane : lanes) {
        slots.push_back(OffsetIn(code, *scatter.shape, targets[lane]));
        own.push_back(values[lane]);
      }
      Combine(block, window, slots, own);
    });
  });
}

}  // namespace hlofuse::emit
