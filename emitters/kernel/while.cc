// All the trips of a loop. No row reads another, so each thread or block goes on at its own pace, and stops alone.

#include "hlofuse/emitters/ir/gpu.h"
#include "hlofuse/emitters/kernel/emitters.h"

namespace hlofuse::emit {
namespace {

Value* AnyOf(Builder& b, const Values& values) { return b.CreateOr(llvm::ArrayRef(values.data(), values.size())); }

// The elements of all states are carried end to end.
class ThreadOfLoop {
 public:
  ThreadOfLoop(Block& block, const native::Recurrence& loop, Index row)
      : block_(block), code_(block.code()), loop_(loop), row_(row) {}

  void Run() {
    block_.evaluator().UnrollInnerLoops();
    Values states = Compute(&native::Carried::initial);
    if (loop_.test) {
      const auto goes_on = [&](const Values& now) {
        Hold(now);
        const Indices flags = OffsetsOf(loop_.test, loop_.test_row);
        return AnyOf(block_.builder(), block_.evaluator().Evaluate(loop_.test, flags));
      };
      states = code_.While(states, goes_on, [&](const Values&) { return RunTrip(); });
    } else {
      states =
          code_.StridedLoop({}, 1, *block_.body().loop()->trips, loop_.unroll, states, [&](Offsets trips, Values now) {
            for (size_t done = 0; done < trips.size(); ++done) {
              now = code_.Forgetting([&] {
                Hold(now);
                return RunTrip();
              });
            }
            return now;
          });
    }
    Hold(states);
    WriteResults();
  }

 private:
  Indices OffsetsOf(OpId id, native::Recurrence::Row row) {
    const auto [is_split, run] = row;
    const int64_t length = block_.body()[id].size / (is_split ? loop_.rows : 1);
    const Index first = is_split ? block_.algebra().Times(row_, run) : Index();
    Indices offsets;
    for (int64_t at = 0; at < length; ++at)
      offsets.push_back(first + (is_split ? at / run * run * loop_.rows + at % run : at));
    return offsets;
  }

  Values Compute(OpId native::Carried::* which) {
    Values all;
    for (const auto& [carried, row] : loop_.states) {
      for (Value* each : block_.evaluator().Evaluate(carried.*which, OffsetsOf(carried.state, row)))
        all.push_back(each);
    }
    return all;
  }

  void Hold(std::span<Value* const> all) {
    for (const auto& [carried, row] : loop_.states) {
      const Indices offsets = OffsetsOf(carried.state, row);
      block_.Hold(carried.state, offsets, all.first(offsets.size()));
      all = all.subspan(offsets.size());
    }
  }

  // What every thread has, the first one writes.
  void AsOwner(bool is_split, absl::FunctionRef<void()> write) {
    code_.If(is_split ? Condition() : code_.Below(row_, 1), write);
  }

  Values RunTrip() {
    Values next = Compute(&native::Carried::next);
    for (const native::Recurrence::Window& each : loop_.stacks)
      AsOwner(each.row.is_split,
              [&] { block_.Write({&each.buffer, 1}, OffsetsOf(block_.buffer(each.buffer).op, each.row)); });
    return next;
  }

  void WriteResults() {
    const std::span<const OpId> results = block_.body().results();
    for (const native::Recurrence::State& each : loop_.states) {
      const Indices offsets = OffsetsOf(each.carried.state, each.row);
      for (size_t number = 0; number < results.size(); ++number) {
        if (results[number] != each.carried.state) continue;
        AsOwner(each.row.is_split, [&] {
          Store(code_, block_.Result(static_cast<int64_t>(number)), offsets,
                block_.evaluator().Evaluate(results[number], offsets));
        });
      }
    }
  }

  Block& block_;
  Code& code_;
  const native::Recurrence& loop_;
  Index row_;
};

// Each thread reads all the flags of its block's rows, so that they agree.
Value* AnyRowGoesOn(Block& block, const native::Buffer& tested) {
  Code& code = block.code();
  const native::Range& run = tested.box.front();
  Value* any = block.builder().getFalse();
  for (int64_t at = 0; at < run.extent; ++at) {
    const Index offset = block.StartOf(run) + at;
    any = code.If(code.Below(offset, run.size), {any},
                  [&] { return Values{block.builder().CreateOr(any, block.Get(tested, {&offset, 1}).front())}; })
              .front();
  }
  return any;
}

void EmitWhileInBlock(Block& block, const native::Part& part, const native::Recurrence& loop) {
  Code& code = block.code();
  Builder& b = block.builder();
  const std::span<const native::Stage> stages = part.stages;
  const auto emit = [&](size_t first, size_t end) {
    for (const native::Stage& each : stages.subspan(first, end - first)) {
      // The barrier before the first stage of a trip is the one that the test has had.
      if (each.waits && !(loop.test && &each == &stages[loop.first_trip_stage])) Barrier(b);
      EmitStage(block, each);
    }
  };
  emit(0, loop.first_test_stage);
  if (loop.test) {
    const auto goes_on = [&](const Values& parity) {
      block.set_parity(code.Variable(parity.front(), 1));
      emit(loop.first_test_stage, loop.first_trip_stage);
      Barrier(b);
      return AnyRowGoesOn(block, block.buffer(loop.tested));
    };
    const Values last = code.While({b.getInt32(0)}, goes_on, [&](const Values& parity) {
      emit(loop.first_trip_stage, loop.first_end_stage);
      return Values{b.CreateXor(parity.front(), 1)};
    });
    block.set_parity(code.Variable(last.front(), 1));
  } else {
    const int64_t trips = *block.body().loop()->trips;
    code.Loop(trips, {}, [&](Index trip, const Values&) {
      block.set_parity(block.algebra().Remainder(trip, 2));
      emit(loop.first_trip_stage, loop.first_end_stage);
      return Values();
    });
    block.set_parity(ConstantIndex(trips % 2));
  }
  emit(loop.first_end_stage, stages.size());
}

}  // namespace

void EmitWhile(Block& block, const native::Part& part, const native::Recurrence& loop, Index number) {
  block.set_tile({number});
  if (!part.stages.empty()) return EmitWhileInBlock(block, part, loop);
  Code& code = block.code();
  const Index row = block.algebra().Add(block.thread(), number, block.thread_count());
  // As one variable of known range, the row drops out of each index into a state.
  code.If(code.Below(row, loop.rows),
          [&] { ThreadOfLoop(block, loop, code.Variable(code.Materialize(row), loop.rows - 1)).Run(); });
}

}  // namespace hlofuse::emit
