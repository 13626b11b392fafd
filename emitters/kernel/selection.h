// What both forms of a top-k do with entries. An entry has an element of each sorted array, and then its position.
//
// Where the end of a row is kept, positions and the order are both turned round, so that it too is a head.
#pragma once

#include <vector>

#include "hlofuse/emitters/kernel/block.h"

namespace hlofuse::emit {

class Selection {
 public:
  Selection(Block& block, const native::TopK& top);

  // Where the entries that are kept lie, an array each.
  const std::vector<MemRef>& slots() const { return slots_; }

  // The positions are adjacent.
  Values Read(size_t array, Index row, Offsets positions);
  // By the comparator alone.
  Value* Precedes(const Values& a, const Values& b);
  // The row's entries start at `first_slot`. `team_size` threads share the work, and this is number `lane` of them.
  void WriteResults(Index row, Index first_slot, Index lane, int64_t team_size);

 private:
  Index Mirrored(Index position);

  Block& block_;
  Code& code_;
  const native::TopK& top_;
  std::vector<MemRef> slots_;
};

}  // namespace hlofuse::emit
