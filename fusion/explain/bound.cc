// Sets a kernel's estimated time beside the device's peaks.
#include <algorithm>

#include "hlofuse/fusion/explain.h"
#include "hlofuse/fusion/native/price.h"

namespace hlofuse {

std::string_view Name(Bound bound) {
  constexpr std::string_view kNames[] = {"launch", "memory", "compute", "occupancy", "access"};
  return kNames[static_cast<size_t>(bound)];
}

double PeakFlopsPerSecond(const Device& device) {
  return 2e9 * device.clock_ghz * static_cast<double>(device.core_count * device.fpus_per_core);
}

Bound BoundOf(const Kernel& kernel, const Device& device) {
  if (kernel.cost.time_ps < 2 * kernel.cost.launch_ps) return Bound::kLaunch;
  const auto work_ps = static_cast<double>(kernel.cost.time_ps - kernel.cost.launch_ps);
  const double memory_ps = 1000 * native::StreamingPrice(kernel.cost.bytes(), device).throughput_ns;
  // Another compiler's products run on the matrix units, and its sorts make several passes.
  if (!kernel.plan) return kernel.cost.flops > 0 && work_ps > 1.5 * memory_ps ? Bound::kCompute : Bound::kMemory;
  const double compute_ps = 1e12 * kernel.cost.flops / PeakFlopsPerSecond(device);
  if (2 * std::max(memory_ps, compute_ps) >= work_ps) return compute_ps > memory_ps ? Bound::kCompute : Bound::kMemory;
  return kernel.plan->block_count() < device.core_count ? Bound::kOccupancy : Bound::kAccess;
}

}  // namespace hlofuse
