// Sums over all pairs. A thread has one index of an axis, and loops over a strip of the other. Partial sums go to
// scratch memory, where the last block of each strip folds them in order. The last block of all writes the results.

#include <map>
#include <utility>
#include <vector>

#include "hlofuse/emitters/ir/gpu.h"
#include "hlofuse/emitters/kernel/emitters.h"

namespace hlofuse::emit {
namespace {

using native::Pairs;

class PairSummer {
 public:
  PairSummer(Block& block, const Pairs& pairs, Index number)
      : block_(block),
        code_(block.code()),
        b_(block.builder()),
        algebra_(block.algebra()),
        evaluator_(block.evaluator()),
        pairs_(pairs),
        thread_strip_(algebra_.Remainder(number, pairs.thread_strips)),
        loop_strip_(algebra_.Quotient(number, pairs.thread_strips)),
        own_(algebra_.Add(block.thread(), thread_strip_, block.thread_count())),
        lane_(algebra_.Remainder(block.thread(), kWarpSize)) {
    for (const Pairs::Sum& each : pairs.sums) terms_.push_back(ListTerms(each));
  }

  void Run() {
    SumOwnPairs();
    IfLastOf(thread_strip_, pairs_.loop_strips, Pairs::Keeps::kThreadAxis);
    IfLastOf(loop_strip_ + pairs_.thread_strips, pairs_.thread_strips, Pairs::Keeps::kLoopAxis);
    IfLastOf(ConstantIndex(pairs_.counter_count() - 1), pairs_.thread_strips * pairs_.loop_strips,
             Pairs::Keeps::kNeither);
  }

 private:
  // The coordinates of one pair's elements, with both axes at zero, by the offset in the sum that they go to.
  using Terms = std::map<int64_t, std::vector<Indices>>;

  Terms ListTerms(const Pairs::Sum& sum) {
    const Shape& shape = *block_.body()[sum.source].shape;
    DimensionList sizes(shape.dimensions.begin(), shape.dimensions.end());
    sizes[sum.thread_dimension] = sizes[sum.loop_dimension] = 1;
    Terms terms;
    for (int64_t at = 0; at < ProductOf(sizes); ++at) {
      const Indices coordinates = algebra_.Delinearize(ConstantIndex(at), sizes);
      int64_t offset = 0;
      for (size_t d = 0; d < sizes.size(); ++d) offset += coordinates[d].constant * sum.strides[d];
      terms[offset].push_back(coordinates);
    }
    return terms;
  }

  Value* Initial(const Pairs::Sum& sum) { return evaluator_.InitialState(sum.reduce).front(); }
  Value* Join(const Pairs::Sum& sum, Value* a, Value* b) { return evaluator_.Combine(sum.reduce, a, b); }

  Value* FoldWarp(const Pairs::Sum& sum, Value* value) {
    for (int64_t distance = kWarpSize / 2; distance > 0; distance /= 2)
      value = Join(sum, value, Shuffle(b_, value, distance));
    return value;
  }

  MemRef PartialsOf(const Pairs::Sum& sum) {
    const ElementType type = native::AccumulatorType(block_.body(), sum.reduce);
    return block_.Scratch(sum.partials_at, type, native::SlotBits(type));
  }

  Indices SlotOf(const Pairs::Sum& sum, Index partial, Index offset) {
    return {algebra_.Add(offset, partial, block_.body()[sum.reduce].size)};
  }

  // A thread past the axis's end has repeated the last one's work, and adds nothing.
  void StoreOfWarp(const Pairs::Sum& sum, Index partial, Index offset, Value* own) {
    Value* total =
        FoldWarp(sum, b_.CreateSelect(code_.Holds(code_.Below(own_, pairs_.thread_axis)), own, Initial(sum)));
    code_.If(code_.Below(lane_, 1), [&] { Store(code_, PartialsOf(sum), SlotOf(sum, partial, offset), {&total, 1}); });
  }

  // The state has each of the thread's own sums. Stores come last, so that all the sums share their terms' work.
  Values AddPair(Index own, Index other, Values state) {
    auto next = state.begin();
    for (size_t number = 0; number < terms_.size(); ++number) {
      const Pairs::Sum& sum = pairs_.sums[number];
      for (const auto& [offset, terms] : terms_[number]) {
        Value*& total = *next++;
        if (sum.keeps == Pairs::Keeps::kLoopAxis) total = nullptr;
        for (Indices coordinates : terms) {
          coordinates[sum.thread_dimension] = own;
          coordinates[sum.loop_dimension] = other;
          const Indices place{OffsetIn(code_, *block_.body()[sum.source].shape, coordinates)};
          Value* term = evaluator_.ToState(sum.reduce, evaluator_.Evaluate(sum.source, place).front());
          total = total == nullptr ? term : Join(sum, total, term);
        }
      }
    }
    ForEachTotal(state, [&](const Pairs::Sum& sum, int64_t offset, Value*& total) {
      if (sum.keeps != Pairs::Keeps::kLoopAxis) return;
      StoreOfWarp(sum, algebra_.Quotient(own_, kWarpSize),
                  algebra_.Times(other, sum.strides[sum.loop_dimension]) + offset, std::exchange(total, Initial(sum)));
    });
    return state;
  }

  void ForEachTotal(Values& state, absl::FunctionRef<void(const Pairs::Sum&, int64_t, Value*&)> visit) {
    auto next = state.begin();
    for (size_t number = 0; number < terms_.size(); ++number) {
      for (const auto& [offset, terms] : terms_[number]) visit(pairs_.sums[number], offset, *next++);
    }
  }

  void SumOwnPairs() {
    evaluator_.UnrollInnerLoops();
    Values state;
    for (size_t number = 0; number < terms_.size(); ++number)
      state.insert(state.end(), terms_[number].size(), Initial(pairs_.sums[number]));
    const Index own = code_.Clamped(code_.Materialize(own_), /*is_signed=*/false, {0, pairs_.thread_axis - 1});
    state = code_.Loop(pairs_.turns, state, [&](Index turn, const Values& before) {
      const Index other = algebra_.Add(turn, loop_strip_, pairs_.turns);
      return code_.If(code_.Below(other, pairs_.loop_axis), before, [&] { return AddPair(own, other, before); });
    });
    code_.ForbidUnrolling();
    ForEachTotal(state, [&](const Pairs::Sum& sum, int64_t offset, Value*& total) {
      if (sum.keeps == Pairs::Keeps::kNeither) {
        const Index warp =
            algebra_.Add(algebra_.Quotient(own_, kWarpSize), loop_strip_, sum.partials / pairs_.loop_strips);
        StoreOfWarp(sum, warp, ConstantIndex(offset), total);
      } else if (sum.keeps == Pairs::Keeps::kThreadAxis) {
        code_.If(code_.Below(own_, pairs_.thread_axis), [&] {
          const Index place = algebra_.Times(own_, sum.strides[sum.thread_dimension]) + offset;
          Store(code_, PartialsOf(sum), SlotOf(sum, loop_strip_, place), {&total, 1});
        });
      }
    });
  }

  Value* FoldPartials(const Pairs::Sum& sum, Index offset, Index first, int64_t step) {
    const auto add = [&](Offsets partials, Values total) {
      Indices slots;
      for (const Index each : partials) slots.push_back(SlotOf(sum, each, offset).front());
      for (Value* each : Load(code_, PartialsOf(sum), slots)) total.front() = Join(sum, total.front(), each);
      return total;
    };
    return code_.StridedLoop(first, step, sum.partials, Pairs::kUnroll, {Initial(sum)}, add).front();
  }

  void WriteTotal(size_t number, Index offset, Value* state) {
    const OpId reduce = pairs_.sums[number].reduce;
    Store(code_, block_.MemRefOf(block_.buffer(pairs_.totals[number])), {&offset, 1},
          Values{evaluator_.FromState(reduce, state)});
  }

  // A thread for each result of the strip, or a warp for each that keeps neither axis.
  void FinishSum(size_t number) {
    const Pairs::Sum& sum = pairs_.sums[number];
    const int64_t size = block_.body()[sum.reduce].size;
    if (sum.keeps == Pairs::Keeps::kNeither) {
      const Index warp = algebra_.Quotient(block_.thread(), kWarpSize);
      code_.StridedLoop(warp, block_.thread_count() / kWarpSize, size, 1, {}, [&](Offsets offset, const Values&) {
        Value* total = FoldWarp(sum, FoldPartials(sum, offset.front(), lane_, kWarpSize));
        code_.If(code_.Below(lane_, 1), [&] { WriteTotal(number, offset.front(), total); });
        return Values();
      });
      return;
    }
    const bool keeps_threads = sum.keeps == Pairs::Keeps::kThreadAxis;
    const int64_t axis = pairs_.KeptAxis(sum);
    const int64_t minor = sum.strides[keeps_threads ? sum.thread_dimension : sum.loop_dimension];
    const DimensionList strip{size / axis / minor, keeps_threads ? block_.thread_count() : pairs_.turns, minor};
    code_.StridedLoop(block_.thread(), block_.thread_count(), ProductOf(strip), 1, {}, [&](Offsets at, const Values&) {
      Indices place = algebra_.Delinearize(at.front(), strip);
      place[1] = algebra_.Add(place[1], keeps_threads ? thread_strip_ : loop_strip_, strip[1]);
      code_.If(code_.Below(place[1], axis), [&] {
        const Index offset = algebra_.Linearize(place, DimensionList{strip[0], axis, minor});
        WriteTotal(number, offset, FoldPartials(sum, offset, {}, 1));
      });
      return Values();
    });
  }

  void IfLastOf(Index counter, int64_t blocks, Pairs::Keeps keeps) {
    IfLastToArrive(block_, 0, counter, b_.getInt32(static_cast<uint32_t>(blocks)), [&] {
      for (size_t number = 0; number < pairs_.sums.size(); ++number) {
        if (pairs_.sums[number].keeps == keeps) FinishSum(number);
      }
      if (keeps != Pairs::Keeps::kNeither) return;
      Barrier(b_);
      block_.ReadFrom(pairs_.totals);
      for (const BufferId& each : pairs_.results) {
        code_.StridedLoop(block_.thread(), block_.thread_count(), block_.body()[block_.buffer(each).op].size,
                          Pairs::kUnroll, {}, [&](Offsets offsets, const Values&) {
                            block_.Write({&each, 1}, offsets);
                            return Values();
                          });
      }
    });
  }

  Block& block_;
  Code& code_;
  Builder& b_;
  IndexAlgebra& algebra_;
  Evaluator& evaluator_;
  const Pairs& pairs_;
  Index thread_strip_;
  Index loop_strip_;
  Index own_;  // Along the threads' axis.
  Index lane_;
  std::vector<Terms> terms_;  // By sum.
};

}  // namespace

void EmitPairs(Block& block, const native::Pairs& pairs, Index number) { PairSummer(block, pairs, number).Run(); }

}  // namespace hlofuse::emit
