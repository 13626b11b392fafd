// A running total across blocks, in one pass: a decoupled look-back.
//
// Each block publishes its tile's total. The last tile of every 32 also publishes their total, the last of every 1,024
// theirs, and so on. What lies before a tile is then folded from at most 31 words of each level. If a word does not
// come soon, the warp works it out itself, to the same bits. So no block depends on another being run.

#include <vector>

#include "hlofuse/emitters/ir/gpu.h"
#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/emitters/kernel/emitters.h"

namespace hlofuse::emit {
namespace {

constexpr uint32_t kMostPolls = 256;  // Each goes to L2, so together they take many times as long as a tile.
constexpr uint64_t kIsPublished = uint64_t{1} << 32;  // Above the total. Being in its word, it needs no fence.

class TileScanner {
 public:
  TileScanner(Block& block, const native::LongScan& scan, Index number)
      : block_(block),
        code_(block.code()),
        b_(block.builder()),
        algebra_(block.algebra()),
        evaluator_(block.evaluator()),
        scan_(scan),
        lane_(algebra_.Remainder(block.thread(), kWarpSize)),
        warp_(algebra_.Quotient(block.thread(), kWarpSize)),
        warps_(block.thread_count() / kWarpSize),
        row_(algebra_.Quotient(number, scan.tiles_of_row)),
        tile_(algebra_.Remainder(number, scan.tiles_of_row)),
        initial_(evaluator_.InitialState(scan.window).front()),
        exchange_(block.Shared(native::kVectorBytes, native::AccumulatorType(block.body(), scan.window), 32)),
        words_{.start = block.Counters(0).start, .type = ElementType::kU64, .slot_bits = 64, .is_volatile = true} {}

  void Run() {
    std::vector<Values> turns;
    Value* own = initial_;
    for (int64_t turn = 0; turn < scan_.turns; ++turn)
      own = Join(own, turns.emplace_back(ScanVector(VectorAt(tile_, warp_, ConstantIndex(turn)))).back());
    Value* so_far = AllBeforeWarp(FoldWarp(own));
    for (int64_t turn = 0; turn < scan_.turns; ++turn) {
      const Values& values = turns[static_cast<size_t>(turn)];
      const ScanTotals totals = ScanWarp(block_, scan_.window, lane_, kWarpSize, values.back());
      WriteVector(VectorAt(tile_, warp_, ConstantIndex(turn)), Join(so_far, totals.before), values);
      so_far = Join(so_far, totals.all);
    }

    IfLastToArrive(block_, 0, {}, b_.getInt32(static_cast<uint32_t>(scan_.rows * scan_.tiles_of_row)), [&] {
      code_.StridedLoop(block_.thread(), block_.thread_count(), scan_.word_count, 1, {},
                        [&](Offsets word, const Values&) {
                          Store(code_, words_, word, Values{b_.getInt64(0)});
                          return Values();
                        });
    });
  }

 private:
  Value* Join(Value* earlier, Value* later) { return evaluator_.Combine(scan_.window, earlier, later); }
  Value* FoldWarp(Value* own) { return ScanWarp(block_, scan_.window, lane_, kWarpSize, own).all; }

  Index VectorAt(Index tile, Index warp, Index turn) {
    return algebra_.Add(lane_, algebra_.Add(turn, algebra_.Add(warp, tile, warps_), scan_.turns), kWarpSize);
  }

  Indices OffsetsOf(Index vector, int64_t length) {
    Indices offsets;
    for (int64_t lane = 0; lane < scan_.vector_width; ++lane) {
      const Index column = algebra_.Times(vector, scan_.vector_width) + lane;
      offsets.push_back(code_.OffsetOf(Indices{row_, column}, DimensionList{scan_.rows, length}));
    }
    return offsets;
  }

  // Past the row's end, where no total is used, it reads the last vector again. So no load is behind a branch.
  Values ScanVector(Index vector) {
    vector = code_.Clamped(code_.Materialize(vector), /*is_signed=*/false, {0, scan_.kept / scan_.vector_width - 1});
    Values values = evaluator_.Evaluate(block_.body().operand(scan_.window, 0), OffsetsOf(vector, scan_.length));
    for (size_t at = 0; at < values.size(); ++at) {
      values[at] = evaluator_.ToState(scan_.window, values[at]);
      if (at > 0) values[at] = Join(values[at - 1], values[at]);
    }
    return values;
  }

  void WriteVector(Index vector, Value* before, Values values) {
    code_.If(code_.Below(vector, scan_.kept / scan_.vector_width), [&] {
      for (Value*& each : values) each = evaluator_.FromState(scan_.window, Join(before, each));
      const Indices offsets = OffsetsOf(vector, scan_.kept);
      evaluator_.Provide(scan_.totals, offsets, values);
      int64_t number = 0;
      for (const OpId id : block_.body().results())
        Store(code_, block_.Result(number++), offsets, evaluator_.Evaluate(id, offsets));
    });
  }

  Value* AllBeforeWarp(Value* of_warp) {
    code_.If(code_.Below(lane_, 1), [&] { Store(code_, exchange_, {&warp_, 1}, {&of_warp, 1}); });
    Barrier(b_);
    ScanTotals totals{initial_, initial_};
    for (int64_t warp = 0; warp < warps_; ++warp) {
      totals.before = b_.CreateSelect(code_.Holds(code_.Below(warp_, warp)), totals.before, totals.all);
      totals.all = Join(totals.all, Load(code_, exchange_, Indices{ConstantIndex(warp)}).front());
    }
    const Indices last{ConstantIndex(warps_)};
    code_.If(code_.Below(warp_, 1), [&] {
      Value* earlier = LookBack(totals.all);
      code_.If(code_.Below(lane_, 1), [&] { Store(code_, exchange_, last, {&earlier, 1}); });
    });
    Barrier(b_);
    return Join(Load(code_, exchange_, last).front(), totals.before);
  }

  // The rest runs in one warp. This returns the total of the row's earlier tiles.
  Value* LookBack(Value* own) {
    Value* earlier = initial_;
    int64_t span = 1;
    for (size_t level = 0; level < scan_.levels.size(); ++level, span *= kWarpSize) {
      const Index number = algebra_.Quotient(tile_, span);
      Condition publishes = code_.Below(lane_, 1);
      algebra_.RequireBelow(algebra_.Remainder(tile_ + 1, span), 1, publishes);
      code_.If(publishes, [&] { Publish(level, number, ToWord(own)); });
      Value* is_earlier =
          b_.CreateICmpULT(code_.Materialize(lane_), code_.Materialize(algebra_.Remainder(number, kWarpSize)));
      Value* found = TotalsOfGroup(level, algebra_.Quotient(number, kWarpSize), is_earlier);
      earlier = Join(FoldWarp(found), earlier);
      own = FoldWarp(b_.CreateSelect(is_earlier, found, own));
    }
    return earlier;
  }

  // Each lane that wants it gets its own of a group's 32 totals, and the others the initial value.
  Value* TotalsOfGroup(size_t level, Index group, Value* is_wanted) {
    const Index number = algebra_.Add(lane_, group, kWarpSize);
    const Values polled = code_.If(is_wanted, {ToWord(initial_)}, [&] { return Values{Poll(level, number)}; });
    Value* lane = code_.Materialize(lane_);
    Value* missing = nullptr;  // The first lane that has none.
    const auto any_is_missing = [&](const Values& word) {
      missing = b_.CreateSelect(b_.CreateIsNull(word.front()), lane, b_.getInt32(kWarpSize));
      for (int64_t distance = 1; distance < kWarpSize; distance *= 2)
        missing = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, missing, Shuffle(b_, missing, distance));
      return b_.CreateICmpULT(missing, b_.getInt32(kWarpSize));
    };
    const auto supply = [&](const Values& word) {
      Value* own = ToWord(WorkOut(level, algebra_.Add(code_.Variable(missing, kWarpSize - 1), group, kWarpSize)));
      return code_.If(b_.CreateICmpEQ(lane, missing), word, [&] {
        Publish(level, number, own);
        return Values{own};
      });
    };
    return b_.CreateBitCast(b_.CreateTrunc(code_.While(polled, any_is_missing, supply).front(), b_.getInt32Ty()),
                            initial_->getType());
  }

  // A total that has not come, in the very order in which its own block folds it.
  Value* WorkOut(size_t level, Index number) {
    if (level > 0) return FoldWarp(TotalsOfGroup(level - 1, number, b_.getTrue()));
    const auto add_warp = [&](Index warp, const Values& of_tile) {
      const auto add_turn = [&](Index turn, const Values& so_far) {
        return Values{Join(so_far.front(), ScanVector(VectorAt(number, warp, turn)).back())};
      };
      return Values{Join(of_tile.front(), FoldWarp(FoldInLoop(scan_.turns, add_turn)))};
    };
    return FoldInLoop(warps_, add_warp);
  }

  // This code seldom runs, and unrolled it would take the registers that hold the tile.
  Value* FoldInLoop(int64_t count, absl::FunctionRef<Values(Index, const Values&)> add) {
    Value* total = code_.Loop(count, {initial_}, add).front();
    code_.ForbidUnrolling();
    return total;
  }

  Index WordAt(size_t level, Index number) {
    return algebra_.Add(number, row_, scan_.levels[level].of_row) + scan_.levels[level].first_word;
  }

  Value* ToWord(Value* total) {
    return b_.CreateOr(b_.CreateZExt(b_.CreateBitCast(total, b_.getInt32Ty()), b_.getInt64Ty()), kIsPublished);
  }

  void Publish(size_t level, Index number, Value* word) {
    b_.CreateAtomicRMW(llvm::AtomicRMWInst::Xchg, AddressOf(code_, words_, WordAt(level, number)), word, {},
                       llvm::AtomicOrdering::Monotonic);
  }

  // Zero if it gives up.
  Value* Poll(size_t level, Index number) {
    const auto goes_on = [&](const Values& state) {
      return b_.CreateAnd(b_.CreateIsNull(state[0]), b_.CreateICmpULT(state[1], b_.getInt32(kMostPolls)));
    };
    const auto look = [&](const Values& state) {
      return Values{Load(code_, words_, Indices{WordAt(level, number)}).front(),
                    b_.CreateAdd(state[1], b_.getInt32(1))};
    };
    return code_.While({b_.getInt64(0), b_.getInt32(0)}, goes_on, look).front();
  }

  Block& block_;
  Code& code_;
  Builder& b_;
  IndexAlgebra& algebra_;
  Evaluator& evaluator_;
  const native::LongScan& scan_;
  Index lane_;
  Index warp_;
  int64_t warps_;
  Index row_;
  Index tile_;
  Value* initial_;
  MemRef exchange_;  // Each warp's total, and then that of the earlier tiles.
  MemRef words_;
};

}  // namespace

void EmitLongScan(Block& block, const native::LongScan& scan, Index number) { TileScanner(block, scan, number).Run(); }

}  // namespace hlofuse::emit
