// Estimates a kernel's time from the hardware's limits. Every time that is shown to people comes from here.
#pragma once

#include "hlofuse/fusion/native/draft.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse::native {

// Parts that run side by side add their throughput terms, and take the longest of their latencies.
struct Price {
  double throughput_ns = 0;  // If the whole device worked on it.
  double latency_ns = 0;     // Of its slowest block, and of what the last block goes on to do.
  double code_size = 0;
  bool starves_device = false;  // A large part leaves cores without a block.

  int64_t time_ps() const;
};

// A kernel that only moves these bytes.
Price StreamingPrice(double bytes, const Device& device);

Price SideBySide(const Price& a, const Price& b);

// The draft must be complete. Fills in `cost`.
Price PriceDraft(const Draft& draft, Cost& cost);

// For each thread, and not capped at what it can have.
int64_t RegistersOfStage(const Draft& draft, const PartDraft& part, size_t at, int64_t vector_width, int64_t unroll);
int64_t EstimateRegisters(const Draft& draft);
// The blocks that the device holds at once.
double ResidentBlocks(const Draft& draft);

}  // namespace hlofuse::native
