// The least that a launch can cost, for bounds and guesses that need no kernel model.
#pragma once

#include <algorithm>
#include <cstdint>

#include "hlofuse/fusion/device.h"
#include "hlofuse/fusion/kernel_plan.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse {

inline constexpr int64_t kLaunchPs = Cost().launch_ps;  // XLA parity.

// At most ten seconds, so that the times of a million kernels can be added up.
inline int64_t ToPicoseconds(double ns) {
  constexpr double kLongestNs = 1e10;
  return static_cast<int64_t>(1000 * (ns < kLongestNs ? std::max(ns, 0.0) : kLongestNs));
}

inline double PeakBytesPerNs(const Device& device) { return static_cast<double>(device.bandwidth_bytes_per_s) * 1e-9; }

inline double PeakFlopsPerNs(const Device& device) {
  return 2 * static_cast<double>(device.fpus_per_core * device.core_count) * device.clock_ghz;
}

// A launch that moves these bytes at the memory's full speed.
inline int64_t StreamingTimePs(double bytes, const Device& device) {
  return kLaunchPs + ToPicoseconds(bytes / PeakBytesPerNs(device));
}

// What a price adds to the time of a kernel that moves these bytes.
inline int64_t TrafficSurchargePs(double bytes, const Device& device) {
  return (StreamingTimePs(bytes, device) - kLaunchPs) / kTuning.traffic_surcharge_divisor;
}

}  // namespace hlofuse
