#include "hlofuse/emitters/kernel/block.h"

#include <algorithm>

#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

#include "hlofuse/emitters/ir/gpu.h"
#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/emitters/kernel/emitters.h"

namespace hlofuse::emit {

using native::Buffer;
using native::Place;

namespace {

// Global memory starts as zeros, and shared memory as anything.
llvm::GlobalVariable* DeclareBytes(llvm::Function& kernel, const char* name, int64_t bytes, unsigned space) {
  llvm::Type* type = llvm::ArrayType::get(llvm::Type::getInt8Ty(kernel.getContext()), static_cast<uint64_t>(bytes));
  llvm::Constant* contents = space == kSharedSpace ? llvm::UndefValue::get(type) : llvm::Constant::getNullValue(type);
  auto* variable = new llvm::GlobalVariable(*kernel.getParent(), type, false, llvm::GlobalValue::InternalLinkage,
                                            contents, name, nullptr, llvm::GlobalValue::NotThreadLocal, space);
  variable->setAlignment(llvm::Align(native::kVectorBytes));
  return variable;
}

}  // namespace

Block::Block(const KernelSource& kernel, llvm::Function& function)
    : kernel_(kernel),
      lowering_(*kernel.plan.lowering),
      function_(function),
      thread_count_(kernel.plan.threads_per_block),
      code_(function),
      evaluator_(code_, lowering_, lowering_.body, held_),
      thread_(code_.Variable(ThreadNumber(code_.builder()), thread_count_ - 1)) {
  const KernelPlan& plan = kernel.plan;
  if (kernel.counter_sets > 0 && plan.scratch_bytes > 0) DeclareCounters(kernel.counter_sets);
  if (plan.shared_memory_bytes == 0) return;
  const bool is_dynamic = DynamicSharedBytes(plan) > 0;
  shared_ = DeclareBytes(function, kSharedMemoryName, is_dynamic ? 0 : plan.shared_memory_bytes, kSharedSpace);
  if (!is_dynamic) return;
  shared_->setInitializer(nullptr);
  shared_->setLinkage(llvm::GlobalValue::ExternalLinkage);
}

void Block::DeclareCounters(int64_t sets) {
  const auto add = [&](int64_t at, int64_t count) {
    counter_offsets_[at] = counter_set_bytes_;
    counter_set_bytes_ += RoundUp(count * native::kCounterBytes, native::kVectorBytes);
  };
  if (lowering_.blueprint.top_k) add(0, lowering_.blueprint.top_k->rows);
  if (lowering_.blueprint.long_scan) add(0, 2 * lowering_.blueprint.long_scan->word_count);
  if (lowering_.blueprint.pairs) add(0, lowering_.blueprint.pairs->counter_count());
  for (const native::Part& epilogue : lowering_.blueprint.epilogues) add(epilogue.counter_at, 1);
  for (const auto* parts : {&lowering_.blueprint.parts, &lowering_.blueprint.epilogues}) {
    for (const native::Part& part : *parts) {
      for (const native::Spread& spread : part.spreads) {
        const int64_t result_rows = body()[buffer(spread.accumulator).owner].size / spread.width;
        for (const native::Spread::Level& level : spread.levels)
          add(level.counters_at, result_rows * CeilDiv(level.rows, level.group_size));
      }
    }
  }
  counters_ = DeclareBytes(function_, "counters", sets * counter_set_bytes_, kGlobalSpace);
}

MemRef Block::Counters(int64_t at) {
  constexpr int kBits = 8 * native::kCounterBytes;
  if (counters_ == nullptr) return Scratch(at, ElementType::kU32, kBits);
  Builder& b = builder();
  Value* offset = b.getInt32(static_cast<uint32_t>(counter_offsets_.at(at)));
  if (kernel_.counter_sets > 1) {
    const MemRef argument{function_.getArg(static_cast<unsigned>(body().arguments().size())), ElementType::kS32, 32,
                          true};
    Value* set = Load(code_, argument, Indices(1)).front();
    offset = b.CreateAdd(offset, b.CreateMul(set, b.getInt32(static_cast<uint32_t>(counter_set_bytes_))));
  }
  return {.start = b.CreateGEP(b.getInt8Ty(), counters_, offset),
          .type = ElementType::kU32,
          .slot_bits = kBits,
          .is_volatile = true};
}

Index Block::StartOf(const native::Range& range) {
  return (range.step == 0 ? Index() : algebra().Times(tile_[range.axis], range.step)) + range.offset;
}

MemRef Block::Result(int64_t number) {
  const Shape& shape = *body()[body().results()[static_cast<size_t>(number)]].shape;
  return {.start = function_.getArg(static_cast<unsigned>(InputCount(kernel_) + static_cast<size_t>(number))),
          .type = shape.type,
          .slot_bits = shape.stored_bits,
          .slot_count = shape.element_count};
}

MemRef Block::Shared(int64_t at, ElementType type, int slot_bits) {
  return {builder().CreateConstGEP1_64(builder().getInt8Ty(), shared_, static_cast<uint64_t>(at)), type, slot_bits};
}

MemRef Block::Scratch(int64_t at, ElementType type, int slot_bits) {
  Value* start = function_.getArg(static_cast<unsigned>(function_.arg_size() - 1));
  return {.start = builder().CreateConstGEP1_64(builder().getInt8Ty(), start, static_cast<uint64_t>(at)),
          .type = type,
          .slot_bits = slot_bits,
          .is_volatile = true};
}

MemRef Block::MemRefOf(const Buffer& buffer) {
  if (buffer.place == Place::kResult || buffer.place == Place::kWindow) return Result(buffer.at);
  const ElementType type =
      buffer.place == Place::kAccumulator ? native::AccumulatorType(body(), buffer.owner) : body()[buffer.op].type();
  return buffer.place == Place::kScratch ? Scratch(buffer.at, type, buffer.slot_bits)
                                         : Shared(buffer.at, type, buffer.slot_bits);
}

Indices Block::SlotsOf(const Buffer& buffer, Offsets offsets) {
  if (buffer.place == Place::kResult || buffer.place == Place::kScratch) return {offsets.begin(), offsets.end()};
  DimensionList sizes;
  for (const native::Range& each : buffer.box) sizes.push_back(each.size);
  Indices slots;
  for (const Index offset : offsets) {
    const Indices coordinates = code_.CoordinatesOf(offset, sizes);
    Index& slot = slots.emplace_back(algebra().Times(parity_, buffer.swap_slots));
    for (size_t d = 0; d < sizes.size(); ++d) {
      const Index inside = algebra().Add(coordinates[d], StartOf(buffer.box[d]), -1);
      slot =
          algebra().Add(slot, buffer.box[d].wraps ? algebra().Remainder(inside, sizes[d]) : inside, buffer.strides[d]);
    }
  }
  return Interleave(buffer, slots);
}

Indices Block::Interleave(const Buffer& buffer, Offsets slots) {
  const int64_t run = buffer.interleaved_run;
  if (run == 0) return {slots.begin(), slots.end()};
  const int64_t piece = 8 * native::kVectorBytes / buffer.slot_bits;
  const int64_t runs = native::Volume(buffer.box) / run;
  Indices moved;
  for (const Index each : slots) {
    const Index in_run = algebra().Remainder(each, run);
    const Index in_layer = algebra().Add(algebra().Remainder(in_run, piece), algebra().Quotient(each, run), piece);
    moved.push_back(algebra().Add(in_layer, algebra().Quotient(in_run, piece), runs * piece + buffer.layer_padding));
  }
  return moved;
}

Values Block::Held(OpId id, Offsets offsets) {
  for (const BufferId each : reads_) {
    if (buffer(each).op == id && buffer(each).any_index) return Get(buffer(each), offsets);
  }
  const Op& op = body()[id];
  if (op.is_carried()) return HeldState(id, offsets);
  if (!op.is_input()) return {};
  MemRef memref{.start = function_.getArg(op.number),
                .type = op.type(),
                .slot_bits = op.shape->stored_bits,
                .is_read_only = true,
                .slot_count = op.size};
  // An input that is overwritten is read through the same pointer, so that no two arguments alias.
  const std::vector<OpId>& overwritten = lowering_.blueprint.overwritten;
  if (const auto found = std::ranges::find(overwritten, id); found != overwritten.end())
    memref = {Result(found - overwritten.begin()).start, memref.type, memref.slot_bits};
  return Load(code_, memref, offsets);
}

// Registers have no addresses, so an offset that is not known yet is compared with that of each.
Values Block::HeldState(OpId id, Offsets offsets) {
  const auto& [places, held] = states_.at(id);
  Values values;
  for (const Index offset : offsets) {
    Value*& value = values.emplace_back(held.front());
    for (size_t at = 1; at < held.size(); ++at) {
      const Condition is_there = code_.Below(algebra().Add(offset, places[at], -1), 1);
      if (!is_there.is_never)
        value = is_there.is_always() ? held[at] : builder().CreateSelect(code_.Holds(is_there), held[at], value);
    }
  }
  return values;
}

const native::Bins* Block::BinsOf(const Buffer& window) const {
  for (const native::Part& part : lowering_.blueprint.parts) {
    for (const native::Bins& each : part.bins) {
      if (&buffer(each.window) == &window) return &each;
    }
  }
  return nullptr;
}

void Block::Fetch(Offsets offsets) {
  for (const BufferId id : reads_) {
    if (!buffer(id).any_index) evaluator_.Provide(buffer(id).op, offsets, Get(buffer(id), offsets));
  }
}

void Block::Write(std::span<const BufferId> buffers, Offsets offsets) {
  // What replaces an input is stored last, when all that needs the input has been computed.
  std::vector<std::pair<const Buffer*, Values>> replacements;
  for (const BufferId id : buffers) {
    const Buffer& to = buffer(id);
    if (to.place == Place::kWindow) {
      (body()[to.owner].opcode == Opcode::kScatter ? EmitScatter : EmitInPlaceUpdate)(*this, to, offsets);
    } else if (to.place == Place::kResult && lowering_.blueprint.overwritten[static_cast<size_t>(to.at)]) {
      replacements.emplace_back(&to, evaluator_.Evaluate(to.op, offsets));
    } else {
      Put(to, offsets, evaluator_.Evaluate(to.op, offsets));
    }
  }
  for (auto& [to, values] : replacements) Put(*to, offsets, std::move(values));
}

void Block::WriteAsTeam(std::span<const BufferId> buffers, Offsets offsets, int64_t team_size) {
  absl::InlinedVector<BufferId, 2> in_memory;
  for (const BufferId& each : buffers) {
    buffer(each).place == Place::kRegisters ? Write({&each, 1}, offsets) : in_memory.push_back(each);
  }
  if (!in_memory.empty())
    code_.If(code_.Below(algebra().Remainder(thread_, team_size), 1), [&] { Write(in_memory, offsets); });
}

llvm::AllocaInst* Block::RegisterOf(const Buffer& buffer, Index offset) {
  llvm::AllocaInst*& found = registers_[{&buffer, buffer.any_index ? 0 : offset.constant}];
  if (found == nullptr) {
    Builder entry(&function_.getEntryBlock(), function_.getEntryBlock().begin());
    found = registers_in_order_.emplace_back(entry.CreateAlloca(RegisterType(entry, body()[buffer.op].type())));
  }
  return found;
}

void Block::PromoteRegisters() {
  if (registers_in_order_.empty()) return;
  llvm::DominatorTree dominators(function_);
  llvm::PromoteMemToReg(registers_in_order_, dominators);
}

Values Block::Get(const Buffer& from, Offsets offsets) {
  if (from.place != Place::kRegisters) return Load(code_, MemRefOf(from), SlotsOf(from, offsets));
  Values values;
  for (const Index each : offsets) {
    llvm::AllocaInst* held = RegisterOf(from, each);
    values.push_back(builder().CreateLoad(held->getAllocatedType(), held));
  }
  return values;
}

void Block::Put(const Buffer& to, Offsets offsets, Values values) {
  if (to.place == Place::kRegisters) {
    for (size_t lane = 0; lane < values.size(); ++lane)
      builder().CreateStore(values[lane], RegisterOf(to, offsets[lane]));
    return;
  }
  const MemRef memref = MemRefOf(to);
  const Indices slots = SlotsOf(to, offsets);
  if (to.place == Place::kAccumulator) {
    const Values states = Load(code_, memref, slots);
    for (size_t lane = 0; lane < values.size(); ++lane)
      values[lane] =
          evaluator_.Combine(to.owner, {&states[lane], 1}, Values{evaluator_.ToState(to.owner, values[lane])}).front();
  }
  Store(code_, memref, slots, values);
}

}  // namespace hlofuse::emit
