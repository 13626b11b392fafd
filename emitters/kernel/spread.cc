// A reduction that many blocks share. No block waits for another: the last to arrive does what is left.

#include "hlofuse/emitters/ir/gpu.h"
#include "hlofuse/emitters/kernel/emitters.h"
#include "hlofuse/emitters/kernel/fold.h"

namespace hlofuse::emit {
namespace {

class SpreadFinisher {
 public:
  SpreadFinisher(Block& block, const native::Spread& spread, Index result_row)
      : block_(block),
        code_(block.code()),
        algebra_(block.algebra()),
        spread_(spread),
        accumulator_(block.buffer(spread.accumulator)),
        slots_(block.MemRefOf(accumulator_)),
        result_row_(result_row) {}

  void Run(Index row) {
    Barrier(block_.builder());
    const auto read = [&](Offsets offsets) { return Load(code_, slots_, block_.Interleave(accumulator_, offsets)); };
    Fold(spread_.fold, read, 0, row);
  }

 private:
  MemRef RowsOf(const native::Spread::Level& level) {
    return block_.Scratch(level.rows_at, slots_.type, slots_.slot_bits);
  }

  Indices InRow(Index row, Offsets offsets) {
    Indices slots;
    for (const Index each : offsets) slots.push_back(algebra_.Add(each, row, spread_.width));
    return slots;
  }

  // Folds what `read` gives into one row of a level, or into the results if there is no such level.
  void Fold(const native::Fold& fold, absl::FunctionRef<Values(Offsets)> read, size_t level, Index row) {
    const bool is_final = level == spread_.levels.size();
    const auto read_states = [&](Offsets offsets) {
      std::vector<State> states;
      for (Value* each : read(offsets)) states.push_back({each});
      return states;
    };
    const auto write = [&](Offsets columns, std::span<const State> states) {
      Values values;
      for (const State& each : states)
        values.push_back(is_final ? block_.evaluator().FromState(accumulator_.owner, each.front()) : each.front());
      if (is_final) {
        block_.evaluator().Provide(accumulator_.owner, InRow(result_row_, columns), values);
        return block_.Write(spread_.writes, InRow(result_row_, columns));
      }
      const native::Spread::Level& next = spread_.levels[level];
      Store(code_, RowsOf(next), InRow(algebra_.Add(row, result_row_, next.rows), columns), values);
    };
    EmitFold(block_, {fold, {&accumulator_.owner, 1}, {}, spread_.width, read_states, write});
    if (!is_final) FoldGroup(level, algebra_.Quotient(row, spread_.levels[level].group_size));
  }

  void FoldGroup(size_t number, Index group) {
    Builder& b = block_.builder();
    const native::Spread::Level& level = spread_.levels[number];
    const Index first_row = algebra_.Times(group, level.group_size);
    Value* rows_left = b.CreateTrunc(code_.Materialize(algebra_.Times(first_row, -1) + level.rows), b.getInt32Ty());
    Value* expected =
        b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, rows_left, b.getInt32(static_cast<uint32_t>(level.group_size)));
    const Index counter = algebra_.Add(group, result_row_, CeilDiv(level.rows, level.group_size));
    IfLastToArrive(block_, level.counters_at, counter, expected, [&] {
      Value* initial = block_.evaluator().InitialState(accumulator_.owner).front();
      const auto read = [&](Offsets offsets) {
        const Condition exists = code_.Below(InRow(first_row, offsets).front(), level.rows * spread_.width);
        return code_.If(exists, Values(offsets.size(), initial), [&] {
          return Load(code_, RowsOf(level), InRow(algebra_.Add(first_row, result_row_, level.rows), offsets));
        });
      };
      Fold(level.fold, read, number + 1, group);
    });
  }

  Block& block_;
  Code& code_;
  IndexAlgebra& algebra_;
  const native::Spread& spread_;
  const native::Buffer& accumulator_;
  MemRef slots_;
  Index result_row_;
};

}  // namespace

void StartSpread(Block& block, const native::Spread& spread) {
  const native::Buffer& accumulator = block.buffer(spread.accumulator);
  const Values initial = block.evaluator().InitialState(accumulator.owner);
  block.code().StridedLoop(
      block.thread(), block.thread_count(), native::Volume(accumulator.box), 1, {}, [&](Offsets slot, const Values&) {
        Store(block.code(), block.MemRefOf(accumulator), block.Interleave(accumulator, slot), initial);
        return Values();
      });
}

void FinishSpread(Block& block, const native::Part& part, const native::Spread& spread, Index number) {
  const int64_t result_rows = block.body()[block.buffer(spread.accumulator).owner].size / spread.width;
  const Indices place = block.algebra().Delinearize(number, DimensionList{result_rows, part.block_count / result_rows});
  SpreadFinisher(block, spread, place[0]).Run(place[1]);
}

void IfLastToArrive(Block& block, int64_t counters_at, Index counter, Value* expected, absl::FunctionRef<void()> last) {
  Builder& b = block.builder();
  Code& code = block.code();
  const MemRef flag = block.Shared(0, ElementType::kPred, 8 * native::kCounterBytes);
  const Indices first(1);
  Fence(b);
  Barrier(b);
  code.If(code.Below(block.thread(), 1), [&] {
    const MemRef counters = block.Counters(counters_at);
    Value* earlier = b.CreateAtomicRMW(llvm::AtomicRMWInst::Add, AddressOf(code, counters, counter), b.getInt32(1), {},
                                       llvm::AtomicOrdering::Monotonic);
    Value* is_last = b.CreateICmpEQ(b.CreateAdd(earlier, b.getInt32(1)), expected);
    Store(code, flag, first, Values{is_last});
    code.If(is_last, [&] { Store(code, counters, {&counter, 1}, Values{b.getInt32(0)}); });
  });
  Barrier(b);
  code.If(Load(code, flag, first).front(), [&] {
    Fence(b);
    last();
  });
}

}  // namespace hlofuse::emit
