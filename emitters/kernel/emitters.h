// The emitters, each in a file of its name. They follow a blueprint and decide nothing.
//
// Kernels of the other kinds are rows of these. A tiled transpose is two loops, over boxes that are one array of shared
// memory in two orders. A resident kernel is reductions and loops that pass values in registers or across a barrier,
// and a tile kernel is a loop for each value that it keeps.
#pragma once

#include <cstdint>

#include "hlofuse/emitters/kernel/block.h"

namespace hlofuse::emit {

// kernel.cc: any of the next four, without its barrier.
void EmitStage(Block& block, const native::Stage& stage);

void EmitLoop(Block& block, const native::Stage& stage);
// Gives `visit` the vectors of the stage's box that fall to this thread, up to `unroll` at once.
void ForEachVector(Block& block, const native::Stage& stage, absl::FunctionRef<void(Offsets)> visit);

void EmitConcatenate(Block& block, const native::Stage& stage);
void EmitReduction(Block& block, const native::Stage& stage);
void EmitScan(Block& block, const native::Stage& stage);

// These are whole kernels. `number` is the block's.
void EmitWhile(Block& block, const native::Part& part, const native::Recurrence& loop, Index number);
void EmitTopK(Block& block, const native::TopK& top, Index number);
void EmitTopKInTeams(Block& block, const native::TopK& top, Index number);
void EmitSegments(Block& block, const native::Segments& segments, Index number);
void EmitLongScan(Block& block, const native::LongScan& scan, Index number);
void EmitPairs(Block& block, const native::Pairs& pairs, Index number);

// What comes before a thread's own elements, and the total of all the threads'.
struct ScanTotals {
  Value* before;
  Value* all;
};
// scan.cc: over each `lanes` neighbouring threads, or over the warp if that has fewer.
ScanTotals ScanWarp(Block& block, OpId window, Index lane, int64_t lanes, Value* own);

// These two write some vectors of the updates.
void EmitInPlaceUpdate(Block& block, const native::Buffer& window, Offsets offsets);
void EmitScatter(Block& block, const native::Buffer& window, Offsets offsets);

// scatter.cc: what a block does before its first tile, and after its last.
void ClearBins(Block& block, const native::Bins& bins);
void AddBinsToResult(Block& block, const native::Bins& bins);

// spread.cc: likewise. `number` is its place in the part.
void StartSpread(Block& block, const native::Spread& spread);
void FinishSpread(Block& block, const native::Part& part, const native::Spread& spread, Index number);

// Runs `last` in whichever block is the last of `expected` to come here, and that block then sees all that the others
// wrote. The counter is one of those at `counters_at` in the scratch memory, and is left at zero.
void IfLastToArrive(Block& block, int64_t counters_at, Index counter, Value* expected, absl::FunctionRef<void()> last);

}  // namespace hlofuse::emit
