// The constants by which work outside fusions is priced. docs/estimates.md says how far off the results are.
#pragma once

#include "hlofuse/fusion/tuning.h"

namespace hlofuse::step_tuning {

inline constexpr double kGapUs = 1e-6 * kTuning.launch_gap_ps;
inline constexpr double kKernelLaunchUs = 1e-3 * kTuning.launch_ns;

// Fitted to measurements on A100, H100 and B200.
inline constexpr double kStreamingShareOfBandwidth = 0.8;
inline constexpr double kMatmulLaunchUs = 6.2;
inline constexpr double kMatmulShareOfPeak = 0.74;
inline constexpr double kMatmulShareOfBandwidth = 0.93;
inline constexpr double kCollectiveLatencyUs = 38;  // With the host's part.
inline constexpr double kCollectiveShareOfLink = 0.72;
inline constexpr double kSmallGroupExponent = 0.55;  // A group of n reaches (1 - 1/n) to this power of that share.

// Our choices, held to no measurement.
inline constexpr double kAttentionShareOfPeak = 0.6;  // Its softmax runs between the products.
inline constexpr int kSortTileBits = 11;              // A block sorts 2^this elements in shared memory.
inline constexpr double kOpsOfExchange = 24;          // A pair's addresses, loads, comparison and stores.
inline constexpr int kRadixBitsPerPass = 8;

}  // namespace hlofuse::step_tuning
