// The threads of a block reduce rows or columns together: each its own share, then each warp by shuffles, then the
// warps through shared memory. The order is the same on every run.
#pragma once

#include <span>
#include <vector>

#include "hlofuse/emitters/kernel/block.h"

namespace hlofuse::emit {

// A value for each leaf of each of the reduces, in its AccumulatorType.
using State = Values;

struct FoldJob {
  const native::Fold& fold;
  std::span<const OpId> reduces;
  // The block's results: `count` of them from `first`, as far as the reduction has any.
  Index first;
  int64_t count = 1;
  absl::FunctionRef<std::vector<State>(Offsets)> read;
  absl::FunctionRef<void(Offsets, std::span<const State>)> write;
};

// Every thread of the block must come to it.
void EmitFold(Block& block, const FoldJob& job);

}  // namespace hlofuse::emit
