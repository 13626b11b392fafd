// Estimates the time of a kernel for our own emitters, from the hardware's limits. None of it is fitted to timings.
#pragma once

#include "hlofuse/fusion/native/draft.h"

namespace hlofuse::native {

// What a launch adds to a stream: the gap between two kernels, and the ramp at either end.
inline constexpr double kLaunchNs = 3000;

// Parts that run side by side add their throughput terms, and take the longest of their latencies.
struct Price {
  double throughput_ns = 0;  // If the whole device worked on it.
  double latency_ns = 0;     // Of its slowest block, and of what the last block goes on to do.
  double code_size = 0;
  bool starves_device = false;  // A large part leaves cores without a block.

  int64_t time_ps() const;
};

Price SideBySide(const Price& a, const Price& b);

// The draft must be complete. Fills in `cost`.
Price PriceDraft(const Draft& draft, Cost& cost);

// For each thread, and not capped at what it can have.
int64_t EstimateRegisters(const Draft& draft);

}  // namespace hlofuse::native
