// The head of each sorted row, found without sorting the row. Elements that the comparator cannot tell apart keep their
// order, as in a stable sort.

#include <vector>

#include "hlofuse/emitters/ir/gpu.h"
#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/emitters/kernel/emitters.h"
#include "hlofuse/emitters/kernel/selection.h"

namespace hlofuse::emit {
namespace {

class TopKEmitter {
 public:
  TopKEmitter(Block& block, const native::TopK& top)
      : block_(block),
        code_(block.code()),
        b_(block.builder()),
        algebra_(block.algebra()),
        top_(top),
        selection_(block, top),
        in_use_(block.Shared(native::kVectorBytes, ElementType::kS32, 32)),
        turn_(block.thread_count() * top.vector_width * top.vectors_per_turn),
        slots_(selection_.slots()) {
    for (const native::TopK::Array& each : top.arrays) {
      const ElementType type = block.body()[each.leaf].type();
      if (top.blocks_per_row > 1) scratch_.push_back(block.Scratch(each.scratch_at, type, native::SlotBits(type)));
    }
    slots_.push_back(block.Shared(top.positions_at, ElementType::kS32, 32));
  }

  void Run(Index number) {
    const Indices place = algebra_.Delinearize(number, DimensionList{top_.rows, top_.blocks_per_row});
    const Index row = place[0];
    Select(algebra_.Times(place[1], top_.run), std::min(top_.run, top_.length), top_.length, top_.vector_width,
           [&](size_t array, Offsets positions) { return selection_.Read(array, row, positions); });
    if (top_.blocks_per_row == 1) return WriteResults(row);

    ForEachKept([&](Index rank, const Values& entry) {
      const Index slot = algebra_.Add(rank, number, top_.count);
      for (size_t at = 0; at < scratch_.size(); ++at) Store(code_, scratch_[at], {&slot, 1}, {&entry[at], 1});
    });
    // The blocks' lists lie in the order of their runs, so a place among them settles ties as the position did.
    const int64_t all = top_.blocks_per_row * top_.count;
    IfLastToArrive(block_, 0, row, b_.getInt32(static_cast<uint32_t>(top_.blocks_per_row)), [&] {
      Select({}, all, all, 1, [&](size_t array, Offsets positions) {
        return Load(code_, scratch_[array], Indices{algebra_.Add(positions.front(), row, all)});
      });
      WriteResults(row);
    });
  }

 private:
  using Reader = absl::FunctionRef<Values(size_t, Offsets)>;

  Values Get(Index slot) {
    Values entry;
    for (const MemRef& each : slots_) entry.push_back(Load(code_, each, {&slot, 1}).front());
    return entry;
  }

  void Put(Index slot, const Values& entry) {
    for (size_t at = 0; at < slots_.size(); ++at) Store(code_, slots_[at], {&slot, 1}, {&entry[at], 1});
  }

  Index SlotAt(Value* number) { return code_.Variable(number, top_.most_unsorted + turn_ - 1); }

  void SetInUse(int64_t count) {
    code_.If(code_.Below(block_.thread(), 1),
             [&] { Store(code_, in_use_, Indices(1), Values{b_.getInt32(static_cast<uint32_t>(count))}); });
    Barrier(b_);
  }

  void Order(Index low, Index high) {
    const Values first = Get(low);
    const Values second = Get(high);
    Value* wins_tie =
        b_.CreateAnd(b_.CreateNot(selection_.Precedes(first, second)), b_.CreateICmpULT(second.back(), first.back()));
    code_.If(b_.CreateOr(selection_.Precedes(second, first), wins_tie), [&] {
      Put(low, second);
      Put(high, first);
    });
  }

  // A bitonic sort whose exchanges all go one way, so that the slots past the end can be left out.
  void Sort(Value* count) {
    Value* one = b_.getInt32(1);
    const auto has_step = [&](const Values& step) { return b_.CreateICmpULT(step[0], count); };
    code_.While({one, one}, has_step, [&](const Values& step) {
      Value* half = step[0];  // Of the runs that are being merged into.
      Value* stride = step[1];
      Value* below = b_.CreateSub(stride, one);
      Value* flip = b_.CreateSelect(b_.CreateICmpEQ(stride, half), b_.CreateOr(stride, below), stride);
      const auto low_of = [&](const Values& pair) {
        return b_.CreateSub(b_.CreateShl(pair[0], 1), b_.CreateAnd(pair[0], below));
      };
      code_.While(
          {code_.Materialize(block_.thread())},
          [&](const Values& pair) { return b_.CreateICmpULT(low_of(pair), count); },
          [&](const Values& pair) {
            Value* low = low_of(pair);
            Value* high = b_.CreateXor(low, flip);
            code_.If(b_.CreateICmpULT(high, count), [&] { Order(SlotAt(low), SlotAt(high)); });
            return Values{b_.CreateAdd(pair[0], b_.getInt32(static_cast<uint32_t>(block_.thread_count())))};
          });
      Barrier(b_);
      Value* is_last = b_.CreateICmpEQ(stride, one);
      Value* next = b_.CreateSelect(is_last, b_.CreateShl(half, 1), half);
      return Values{next, b_.CreateSelect(is_last, next, b_.CreateLShr(stride, 1))};
    });
  }

  // `bar` is the last entry that is kept, and then whether there is one yet. An equal element comes later, and loses.
  void Gather(Index first, int64_t width, const Values& bar, Reader read) {
    Indices positions;
    for (int64_t lane = 0; lane < width; ++lane) positions.push_back(first + lane);
    std::vector<Values> entries(positions.size());
    for (size_t array = 0; array < top_.arrays.size(); ++array) {
      const Values values = read(array, positions);
      for (size_t lane = 0; lane < entries.size(); ++lane) entries[lane].push_back(values[lane]);
    }
    for (size_t lane = 0; lane < entries.size(); ++lane) {
      code_.If(b_.CreateOr(b_.CreateNot(bar.back()), selection_.Precedes(entries[lane], bar)), [&] {
        entries[lane].push_back(code_.Materialize(positions[lane]));
        Put(SlotAt(b_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, in_use_.start, b_.getInt32(1), {},
                                      llvm::AtomicOrdering::Monotonic)),
            entries[lane]);
      });
    }
  }

  // Leaves the best of `length` positions from `first`, as far as they are below `limit`, sorted in the first slots.
  void Select(Index first, int64_t length, int64_t limit, int64_t width, Reader read) {
    SetInUse(0);
    Values no_bar;
    for (const MemRef& each : slots_) no_bar.push_back(ConstantOf(b_, each.type, {}));
    no_bar.push_back(b_.getFalse());
    code_.Loop(CeilDiv(length, turn_), no_bar, [&](Index turn, const Values& bar) {
      for (int64_t start = 0; start < turn_; start += block_.thread_count() * width) {
        const Index position = algebra_.Add(algebra_.Add(first, turn, turn_), block_.thread(), width) + start;
        code_.If(code_.Below(position, limit), [&] { Gather(position, width, bar, read); });
      }
      Barrier(b_);
      Value* count = Load(code_, in_use_, Indices(1)).front();
      Barrier(b_);
      Value* is_last = code_.Holds(code_.Below(turn - (CeilDiv(length, turn_) - 1), 1));
      return code_.If(
          b_.CreateOr(is_last, b_.CreateICmpUGT(count, b_.getInt32(static_cast<uint32_t>(top_.most_unsorted)))), bar,
          [&] {
            Sort(count);
            SetInUse(top_.count);
            Values raised = Get(ConstantIndex(top_.count - 1));
            raised.push_back(b_.getTrue());
            return raised;
          });
    });
  }

  void ForEachKept(absl::FunctionRef<void(Index, const Values&)> visit) {
    code_.StridedLoop(block_.thread(), block_.thread_count(), top_.count, 1, {}, [&](Offsets rank, const Values&) {
      visit(rank.front(), Get(rank.front()));
      return Values();
    });
  }

  void WriteResults(Index row) { selection_.WriteResults(row, {}, block_.thread(), block_.thread_count()); }

  Block& block_;
  Code& code_;
  Builder& b_;
  IndexAlgebra& algebra_;
  const native::TopK& top_;
  Selection selection_;
  MemRef in_use_;
  int64_t turn_;  // The elements that the block looks at between two barriers.
  std::vector<MemRef> slots_;
  std::vector<MemRef> scratch_;
};

}  // namespace

void EmitTopK(Block& block, const native::TopK& top, Index number) { TopKEmitter(block, top).Run(number); }

}  // namespace hlofuse::emit
