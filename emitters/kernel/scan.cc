// Running totals along rows. A team takes a row a stretch at a time: each thread its own vector, then each warp by
// shuffles, then the warps through shared memory. Operands keep their order, which is the same on every run.

#include <algorithm>
#include <utility>

#include "hlofuse/emitters/ir/gpu.h"
#include "hlofuse/emitters/kernel/emitters.h"
#include "hlofuse/fusion/native/scans.h"

namespace hlofuse::emit {
namespace {

class RowScanner {
 public:
  RowScanner(Block& block, const native::Stage& stage)
      : block_(block),
        code_(block.code()),
        algebra_(block.algebra()),
        stage_(stage),
        fold_(stage.fold),
        scan_(*native::AsScan(block.body(), stage.hero)),
        lane_(algebra_.Remainder(block.thread(), fold_.lanes)),
        team_(algebra_.Quotient(block.thread(), fold_.lanes)),
        initial_(block.evaluator().InitialState(stage.hero).front()) {}

  void Run() {
    const native::Range& run = stage_.box.front();
    const int64_t rows = run.extent / scan_.length;
    const int64_t vectors = scan_.length / fold_.vector_width;
    code_.Loop(CeilDiv(rows, fold_.results_per_pass), {}, [&](Index pass, const Values&) {
      const Index local = algebra_.Add(team_, pass, fold_.results_per_pass);
      const Index row = algebra_.Add(local, algebra_.Quotient(block_.StartOf(run), scan_.length));
      code_.Loop(CeilDiv(vectors, fold_.lanes), {initial_}, [&](Index turn, const Values& carried) {
        const Index vector = algebra_.Add(lane_, turn, fold_.lanes);
        Condition is_mine = code_.Below(local, rows);
        algebra_.RequireBelow(row, fold_.shape.middle, is_mine);
        algebra_.RequireBelow(vector, vectors, is_mine);
        return Values{TakeStretch(row, vector, is_mine, carried.front())};
      });
      return Values();
    });
  }

 private:
  Value* Join(Value* earlier, Value* later) { return block_.evaluator().Combine(stage_.hero, earlier, later); }

  // In the order of the scan.
  Indices OffsetsOf(Index row, Index vector) {
    Indices offsets;
    for (int64_t lane = 0; lane < fold_.vector_width; ++lane) {
      const Index place = algebra_.Times(vector, fold_.vector_width) + lane;
      const Index column = scan_.backwards ? algebra_.Times(place, -1) + (scan_.length - 1) : place;
      offsets.push_back(code_.OffsetOf(Indices{row, column}, DimensionList{fold_.shape.middle, scan_.length}));
    }
    return offsets;
  }

  ScanTotals AcrossTeam(Value* own) {
    const ScanTotals of_warp = ScanWarp(block_, stage_.hero, lane_, fold_.lanes, own);
    const int64_t warps = fold_.lanes / kWarpSize;
    if (warps <= 1) return of_warp;
    const ElementType type = native::AccumulatorType(block_.body(), stage_.hero);
    const MemRef exchange = block_.Shared(fold_.exchange_at, type, native::SlotBits(type));
    code_.If(code_.Below(algebra_.Remainder(lane_, kWarpSize), 1), [&] {
      Store(code_, exchange, Indices{algebra_.Quotient(block_.thread(), kWarpSize)}, Values{of_warp.all});
    });
    Barrier(block_.builder());
    Indices slots;
    for (int64_t warp = 0; warp < warps; ++warp) slots.push_back(algebra_.Times(team_, warps) + warp);
    const Values each_warps = Load(code_, exchange, slots);
    Barrier(block_.builder());
    ScanTotals totals{initial_, each_warps.front()};
    for (int64_t warp = 1; warp < warps; ++warp) {
      Value* is_earlier = code_.Holds(code_.Below(lane_, warp * kWarpSize));
      totals = {block_.builder().CreateSelect(is_earlier, totals.before, totals.all),
                Join(totals.all, each_warps[static_cast<size_t>(warp)])};
    }
    return {Join(totals.before, of_warp.before), totals.all};
  }

  // Returns the row's total so far.
  Value* TakeStretch(Index row, Index vector, const Condition& is_mine, Value* so_far) {
    Evaluator& evaluator = block_.evaluator();
    const Values running = code_.If(is_mine, Values(static_cast<size_t>(fold_.vector_width), initial_), [&] {
      Values values =
          evaluator.WindowElement(stage_.hero, OffsetsOf(row, vector), scan_.backwards ? 0 : scan_.window - 1);
      for (size_t at = 0; at < values.size(); ++at) {
        values[at] = evaluator.ToState(stage_.hero, values[at]);
        if (at > 0) values[at] = Join(values[at - 1], values[at]);
      }
      return values;
    });
    const ScanTotals totals = AcrossTeam(running.back());
    code_.If(is_mine, [&] {
      Value* before = Join(so_far, totals.before);
      Values values;
      for (Value* each : running) values.push_back(evaluator.FromState(stage_.hero, Join(before, each)));
      const Indices offsets = OffsetsOf(row, vector);
      evaluator.Provide(stage_.hero, offsets, values);
      block_.Write(stage_.writes, offsets);
    });
    return Join(so_far, totals.all);
  }

  Block& block_;
  Code& code_;
  IndexAlgebra& algebra_;
  const native::Stage& stage_;
  const native::Fold& fold_;
  native::Scan scan_;
  Index lane_;
  Index team_;
  Value* initial_;
};

}  // namespace

ScanTotals ScanWarp(Block& block, OpId window, Index lane, int64_t lanes, Value* own) {
  Builder& b = block.builder();
  Code& code = block.code();
  const auto join = [&](Value* earlier, Value* later) { return block.evaluator().Combine(window, earlier, later); };
  ScanTotals totals{block.evaluator().InitialState(window).front(), own};
  for (int64_t distance = 1; distance < std::min(lanes, kWarpSize); distance *= 2) {
    Value* other = Shuffle(b, totals.all, distance);
    Value* is_first = code.Holds(code.Below(block.algebra().Remainder(lane, 2 * distance), distance));
    totals = {b.CreateSelect(is_first, totals.before, join(other, totals.before)),
              join(b.CreateSelect(is_first, totals.all, other), b.CreateSelect(is_first, other, totals.all))};
  }
  return totals;
}

void EmitScan(Block& block, const native::Stage& stage) { RowScanner(block, stage).Run(); }

}  // namespace hlofuse::emit
