// Recognises the tree that XLA makes of a long running total: windows over short runs, the same over the runs' ends,
// and so on, and then each level's totals added to the level below.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse::native {

// The root holds the running totals along each row of the first window's operand.
struct ScanTree {
  int64_t rows = 1;
  int64_t length = 0;
  std::vector<InstructionView> ops;  // In order, from the first window to the root.
};

// Whether it may be a tree's first window, and has rows too long for one block. This is quick.
bool StartsLongScan(const Instruction& window);

// Only a tree of such rows, whose combiner is a sum, a maximum or a minimum in 32 bits.
std::optional<ScanTree> AsLongScan(InstructionView root);

}  // namespace hlofuse::native
