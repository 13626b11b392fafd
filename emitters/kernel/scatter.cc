// A thread for each update. A window that does not fit whole is dropped.

#include <optional>

#include "hlofuse/emitters/element/scalar_ops.h"
#include "hlofuse/emitters/ir/gpu.h"
#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/emitters/kernel/emitters.h"
#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/native/bins.h"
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

// Where a scatter's bins are, and how they are added up.
struct BinArray {
  BinArray(Block& block, const native::Bins& bins)
      : scatter(block.body()[block.buffer(bins.window).owner]),
        type(native::BinType(scatter.type())),
        combiner(*native::SimpleCombiner(block.body().module(), *scatter.instruction)),
        slots(block.Shared(bins.at, type, native::SlotBits(type))),
        empty(ConstantOf(block.builder(), type, IdentityOf(combiner, type))) {}

  const Op& scatter;
  ElementType type;
  Opcode combiner;
  MemRef slots;
  Value* empty;
};

void AddToBins(Block& block, const native::Bins& bins, Offsets targets, const Values& updates) {
  const BinArray array(block, bins);
  for (size_t lane = 0; lane < targets.size(); ++lane) {
    const Index slot =
        block.algebra().Add(block.algebra().Remainder(block.thread(), bins.copies), targets[lane], bins.copies);
    block.builder().CreateAtomicRMW(*AtomicFor(array.combiner, array.type), AddressOf(block.code(), array.slots, slot),
                                    EmitConvert(block.builder(), updates[lane], array.scatter.type(), array.type), {},
                                    llvm::AtomicOrdering::Monotonic);
  }
}

// Those of a thread's updates that share their indices.
struct RowOfUpdates {
  Index row;
  Indices starts = {};
  Condition fits = {};
  Lanes lanes = {};
  std::vector<Indices> places = {};  // In the window.
  std::vector<Indices> targets = {};
  Values values = {};
};

std::vector<RowOfUpdates> FindRows(Block& block, const native::Buffer& window, Offsets offsets) {
  const Op& scatter = block.body()[window.owner];
  const Shape& updates = *block.body()[window.op].shape;
  const std::span<const int64_t> indexed =
      scatter.instruction->attributes().List(AttributeKey::kScatterDimsToOperandDims);
  std::vector<RowOfUpdates> rows;
  for (size_t lane = 0; lane < offsets.size(); ++lane) {
    const Indices coordinates = CoordinatesIn(block.code(), updates, offsets[lane]);
    auto row = std::ranges::find(rows, coordinates.front(), &RowOfUpdates::row);
    if (row == rows.end()) {
      row = rows.insert(row, {coordinates.front()});
      for (const int64_t d : indexed) {
        const int64_t limit = scatter.shape->size_of(d) - updates.size_of(d + 1) + 1;
        row->starts.push_back(block.evaluator().StartIndex(window.owner, row->row, std::ssize(row->starts), limit));
        block.algebra().RequireBelow(row->starts.back(), limit, row->fits);
      }
    }
    row->lanes.push_back(lane);
    Indices& target = row->targets.emplace_back(row->places.emplace_back(coordinates.begin() + 1, coordinates.end()));
    for (size_t at = 0; at < indexed.size(); ++at) {
      Index& coordinate = target[static_cast<size_t>(indexed[at])];
      coordinate = block.algebra().Add(coordinate, row->starts[at]);
    }
  }
  return rows;
}

// If the next row goes to the same place, it takes this one's values along. Returns whether it does.
Value* HandOn(Block& block, const native::Buffer& window, const RowOfUpdates& row, RowOfUpdates& next) {
  Condition is_same;
  for (size_t at = 0; at < row.starts.size(); ++at)
    block.algebra().RequireBelow(block.algebra().Add(row.starts[at], next.starts[at], -1), 1, is_same);
  Value* goes_on = block.code().Holds(is_same);
  for (size_t at = 0; at < row.values.size(); ++at) {
    Value* both = block.evaluator().Call(window.owner, Values{row.values[at], next.values[at]}).front();
    next.values[at] = block.builder().CreateSelect(goes_on, both, next.values[at]);
  }
  return goes_on;
}

}  // namespace

void ClearBins(Block& block, const native::Bins& bins) {
  const BinArray array(block, bins);
  block.code().StridedLoop(block.thread(), block.thread_count(), array.scatter.size * bins.copies, 1, {},
                           [&](Offsets slot, const Values&) {
                             Store(block.code(), array.slots, slot, {&array.empty, 1});
                             return Values();
                           });
  Barrier(block.builder());
}

void AddBinsToResult(Block& block, const native::Bins& bins) {
  Code& code = block.code();
  Builder& b = block.builder();
  const BinArray array(block, bins);
  Barrier(b);
  code.StridedLoop(block.thread(), block.thread_count(), array.scatter.size, 1, {}, [&](Offsets bin, const Values&) {
    Value* total = code.Loop(bins.copies, {array.empty},
                             [&](Index turn, const Values& so_far) {
                               // Neighbouring threads start at different copies, and so in different banks.
                               const Index copy =
                                   block.algebra().Remainder(block.algebra().Add(turn, block.thread()), bins.copies);
                               const Index slot = block.algebra().Add(copy, bin.front(), bins.copies);
                               return Values{EmitArithmetic(b, array.combiner, array.type, so_far.front(),
                                                            Load(code, array.slots, {&slot, 1}).front())};
                             })
                       .front();
    code.If(b.CreateICmpNE(ToBits(b, total, array.slots.slot_bits), ToBits(b, array.empty, array.slots.slot_bits)),
            [&] {
              Combine(block, block.buffer(bins.window), bin, {EmitConvert(b, total, array.type, array.scatter.type())});
            });
    return Values();
  });
}

void EmitScatter(Block& block, const native::Buffer& window, Offsets offsets) {
  Code& code = block.code();
  Builder& b = block.builder();
  std::vector<RowOfUpdates> rows = FindRows(block, window, offsets);
  // Before the branches, so that these loads need not wait for those of the indices.
  const Values values = block.evaluator().Evaluate(window.op, offsets);
  for (RowOfUpdates& row : rows) {
    for (const size_t lane : row.lanes) row.values.push_back(values[lane]);
  }
  const native::Bins* bins = block.BinsOf(window);
  const bool adds_up_runs = native::AddsUpRuns(block.body(), window.owner);
  for (size_t at = 0; at < rows.size(); ++at) {
    const RowOfUpdates& row = rows[at];
    const bool may_go_on = adds_up_runs && at + 1 < rows.size() && rows[at + 1].places == row.places;
    Value* goes_on = may_go_on ? HandOn(block, window, row, rows[at + 1]) : nullptr;
    const auto apply = [&] {
      Indices slots;
      for (const Indices& each : row.targets) slots.push_back(OffsetIn(code, *block.body()[window.owner].shape, each));
      bins != nullptr ? AddToBins(block, *bins, slots, row.values) : Combine(block, window, slots, row.values);
    };
    code.If(row.fits, [&] { may_go_on ? code.If(b.CreateNot(goes_on), apply) : apply(); });
  }
}

}  // namespace hlofuse::emit
