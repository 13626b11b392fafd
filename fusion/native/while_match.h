// The matcher for a kernel that runs a whole loop. Its rows go either to threads, which keep them in registers, or to
// blocks, which keep them in shared memory.
#pragma once

#include "hlofuse/fusion/native/match.h"
#include "hlofuse/fusion/native/while_facts.h"

namespace hlofuse::native {

// One way to run the loop.
struct WhileDraft {
  Blueprint blueprint;
  int64_t threads = 0;
  int64_t shared_memory_bytes = 0;
  // Of one trip.
  double core_ns = 0;  // What the busiest core takes, waiting included.
  double flops = 0;
  double operations = 0;
  double bytes_read = 0;
};

// For a body that has a loop. A loop of unknown length is priced for one trip.
Verdict MatchWhile(const Body& body, const Device& device, Matched& matched);

// while_threads.cc
Verdict DraftWhileInThreads(const Body& body, const WhileFacts& facts, const RowSplit& split, const Device& device,
                            WhileDraft& draft);
// while_blocks.cc
Verdict DraftWhileInBlocks(const Body& body, const WhileFacts& facts, const RowSplit& split, const Device& device,
                           WhileDraft& draft);

}  // namespace hlofuse::native
