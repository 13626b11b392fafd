// The cheapest legal way to bring two given groups into one kernel, whether or not that pays.
#pragma once

#include <cstdint>

#include "hlofuse/fusion/planner/moves.h"

namespace hlofuse {

struct MergeTrial {
  Verdict verdict;
  // The later group computes the earlier one's value again, and the earlier stays for its other users.
  bool copies = false;
  // The price of both groups as they are, and of what would replace them. Zero on a refusal.
  int64_t apart_ps = 0;
  int64_t merged_ps = 0;
};

// Whether `consumer` reads one of the producer's roots from memory. Both are groups.
bool Feeds(GroupGraph& groups, NodeId producer, NodeId consumer);

// The groups may come in either order. `merged` is left as the trial's move made it.
MergeTrial TryCheapestMerge(Moves& moves, NodeId a, NodeId b, OpenGroup& merged);

}  // namespace hlofuse
