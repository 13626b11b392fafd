// Scatters with sorted indices. A block searches for where its segments start, a warp folds each, and then a thread to
// a segment computes the results. Indices outside the array lie before the first start or after the last.

#include <vector>

#include "hlofuse/emitters/element/scalar_ops.h"
#include "hlofuse/emitters/ir/gpu.h"
#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/emitters/kernel/emitters.h"

namespace hlofuse::emit {
namespace {

class SegmentFolder {
 public:
  SegmentFolder(Block& block, const native::Segments& segments, Index number)
      : block_(block),
        code_(block.code()),
        b_(block.builder()),
        algebra_(block.algebra()),
        body_(block.body()),
        segments_(segments),
        first_(algebra_.Times(number, segments.of_block)),
        lane_(algebra_.Remainder(block.thread(), kWarpSize)),
        starts_(block.Shared(0, ElementType::kS32, 32)) {
    for (const native::Segments::Total& each : segments.totals) {
      const ElementType type = native::BinType(body_[each.scatter].type());
      const Opcode combiner = *native::SimpleCombiner(body_.module(), *body_[each.scatter].instruction);
      totals_.push_back({each.scatter, combiner, block.Shared(each.shared_at, type, native::SlotBits(type))});
      identities_.push_back(ConstantOf(b_, type, IdentityOf(combiner, type)));
    }
  }

  void Run() {
    const Index thread = block_.thread();
    const Index segment = algebra_.Add(first_, thread);
    code_.If(code_.Below(thread, segments_.of_block + 1),
             [&] { Store(code_, starts_, {&thread, 1}, Values{FindStart(segment)}); });
    Barrier(b_);
    const int64_t warps = block_.thread_count() / kWarpSize;
    code_.Loop(segments_.of_block / warps, {}, [&](Index turn, const Values&) {
      FoldSegment(algebra_.Add(algebra_.Quotient(thread, kWarpSize), turn, warps));
      return Values();
    });
    Barrier(b_);
    Condition is_mine = code_.Below(thread, segments_.of_block);
    algebra_.RequireBelow(segment, segments_.count, is_mine);
    code_.If(is_mine, [&] { WriteResults(segment); });
  }

 private:
  struct Total {
    OpId scatter;
    Opcode combiner;
    MemRef slots;
  };

  Value* Word(int64_t number) { return b_.getInt32(static_cast<uint32_t>(number)); }
  Index UpdateAt(Value* position) { return code_.Variable(position, segments_.updates - 1); }

  Value* Join(const Total& total, Value* a, Value* b) {
    return EmitArithmetic(b_, total.combiner, total.slots.type, a, b);
  }

  // The first update whose index is not below the segment's. A segment past the array's end is empty.
  Value* FindStart(Index segment) {
    const OpId indices = body_.operand(totals_.front().scatter, 1);
    const bool is_signed = Family(body_[indices].type()) == TypeFamily::kSigned;
    const Index wanted = code_.Clamped(code_.Materialize(segment), /*is_signed=*/true, {0, segments_.count});
    Value* wide = b_.CreateZExt(code_.Materialize(wanted), b_.getInt64Ty());
    const auto is_open = [&](const Values& range) { return b_.CreateICmpULT(range[0], range[1]); };
    const auto halve = [&](const Values& range) {
      Value* middle = b_.CreateLShr(b_.CreateAdd(range[0], range[1]), 1);
      Value* index = block_.evaluator().Evaluate(indices, Indices{UpdateAt(middle)}).front();
      Value* is_before = b_.CreateICmp(is_signed ? llvm::CmpInst::ICMP_SLT : llvm::CmpInst::ICMP_ULT,
                                       b_.CreateIntCast(index, b_.getInt64Ty(), is_signed), wide);
      return Values{b_.CreateSelect(is_before, b_.CreateAdd(middle, Word(1)), range[0]),
                    b_.CreateSelect(is_before, range[1], middle)};
    };
    return code_.While({Word(0), Word(segments_.updates)}, is_open, halve).front();
  }

  // The state is each total, and then where the warp's next turn starts. In the tail, threads past the end read the
  // last update again and drop it, so that no load is behind a branch.
  Values FoldTurns(const Values& initial, Value* end, int64_t unroll, bool is_tail) {
    const auto has_turn = [&](const Values& state) {
      return b_.CreateICmpULT(b_.CreateAdd(state.back(), Word(is_tail ? 0 : unroll * kWarpSize - 1)), end);
    };
    return code_.While(initial, has_turn, [&](Values state) {
      Value* own = b_.CreateAdd(state.back(), code_.Materialize(lane_));
      Indices offsets;
      Values is_inside;
      const Index first = is_tail ? Index() : code_.Variable(own, segments_.updates - 1 - (unroll - 1) * kWarpSize);
      for (int64_t step = 0; step < unroll * kWarpSize; step += kWarpSize) {
        if (!is_tail) {
          offsets.push_back(first + step);
          continue;
        }
        Value* position = b_.CreateAdd(own, Word(step));
        is_inside.push_back(b_.CreateICmpULT(position, end));
        offsets.push_back(UpdateAt(b_.CreateSelect(is_inside.back(), position, b_.CreateSub(end, Word(1)))));
      }
      for (size_t at = 0; at < totals_.size(); ++at) {
        const Total& total = totals_[at];
        const Values updates = block_.evaluator().Evaluate(body_.operand(total.scatter, 2), offsets);
        for (size_t step = 0; step < updates.size(); ++step) {
          Value* update = EmitConvert(b_, updates[step], body_[total.scatter].type(), total.slots.type);
          state[at] =
              Join(total, state[at], is_tail ? b_.CreateSelect(is_inside[step], update, identities_[at]) : update);
        }
      }
      state.back() = b_.CreateAdd(state.back(), Word(unroll * kWarpSize));
      return state;
    });
  }

  void FoldSegment(Index local) {
    Values state = identities_;
    state.push_back(Load(code_, starts_, Indices{local}).front());
    Value* end = Load(code_, starts_, Indices{local + 1}).front();
    if (segments_.updates >= segments_.unroll * kWarpSize) state = FoldTurns(state, end, segments_.unroll, false);
    state = FoldTurns(state, end, segments_.tail_unroll, true);
    for (size_t at = 0; at < totals_.size(); ++at) {
      for (int64_t distance = kWarpSize / 2; distance > 0; distance /= 2)
        state[at] = Join(totals_[at], state[at], Shuffle(b_, state[at], distance));
      code_.If(code_.Below(lane_, 1), [&] { Store(code_, totals_[at].slots, {&local, 1}, {&state[at], 1}); });
    }
  }

  // All are computed before any is stored, since a result may lie over the array that its scatter starts from.
  void WriteResults(Index segment) {
    Evaluator& evaluator = block_.evaluator();
    const Indices offset{segment};
    for (const Total& each : totals_) {
      const ElementType type = body_[each.scatter].type();
      Value* old =
          EmitConvert(b_, evaluator.Evaluate(body_.operand(each.scatter, 0), offset).front(), type, each.slots.type);
      Value* total = Join(each, old, Load(code_, each.slots, Indices{block_.thread()}).front());
      evaluator.Provide(each.scatter, offset, Values{EmitConvert(b_, total, each.slots.type, type)});
    }
    Values results;
    for (const OpId id : body_.results()) results.push_back(evaluator.Evaluate(id, offset).front());
    for (size_t number = 0; number < results.size(); ++number)
      Store(code_, block_.Result(static_cast<int64_t>(number)), offset, {&results[number], 1});
  }

  Block& block_;
  Code& code_;
  Builder& b_;
  IndexAlgebra& algebra_;
  const Body& body_;
  const native::Segments& segments_;
  Index first_;  // Of the block's segments.
  Index lane_;
  MemRef starts_;
  std::vector<Total> totals_;
  Values identities_;
};

}  // namespace

void EmitSegments(Block& block, const native::Segments& segments, Index number) {
  SegmentFolder(block, segments, number).Run();
}

}  // namespace hlofuse::emit
