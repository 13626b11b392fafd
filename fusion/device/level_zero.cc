// The Level Zero probe, for Intel's GPUs.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "hlofuse/fusion/device/driver_abi.h"
#include "hlofuse/fusion/device/figures.h"
#include "hlofuse/fusion/device/probes.h"

namespace hlofuse {
namespace {

using ZeHandle = void*;

// A call that lists things is made twice: for the count, and then for the items.
template <typename Item, typename... Owner>
std::vector<Item> ListItems(DriverLibrary& driver, const char* function, Owner... owner) {
  uint32_t count = 0;
  driver.Call(function, owner..., &count, static_cast<Item*>(nullptr));
  std::vector<Item> items(count);
  if (count > 0) driver.Call(function, owner..., &count, items.data());
  items.resize(std::min<size_t>(count, items.size()));
  return items;
}

// The fastest of the modules, in either direction. "Bytes per clock" does not say which clock, so it is left out. The
// bus width is no fallback either: drivers fill it with the width of an address.
int64_t PeakBandwidth(std::span<const driver_abi::ZeMemoryExtension> modules) {
  constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;
  int64_t peak = 0;
  for (const driver_abi::ZeMemoryExtension& each : modules) {
    if (each.bandwidth_unit == driver_abi::kZeBytesPerNanosecond)
      peak = std::max<int64_t>({peak, each.read_bandwidth, each.write_bandwidth});
  }
  return peak * kNanosecondsPerSecond;
}

void ReadMemoryModules(DriverLibrary& driver, ZeHandle gpu, Device& device) {
  constexpr const char* kFunction = "zeDeviceGetMemoryProperties";
  uint32_t count = 0;
  driver.Call(kFunction, gpu, &count, static_cast<driver_abi::ZeMemoryProperties*>(nullptr));
  if (count == 0) return;
  // A driver without the extension leaves these as they are. Some overwrite `next`, so it is not followed afterwards.
  std::vector<driver_abi::ZeMemoryExtension> extensions(count);
  std::vector<driver_abi::ZeMemoryProperties> modules(count);
  for (size_t i = 0; i < modules.size(); ++i) modules[i].next = &extensions[i];
  driver.Call(kFunction, gpu, &count, modules.data());
  uint64_t usable_bytes = 0;
  for (const driver_abi::ZeMemoryProperties& each : modules) usable_bytes += each.total_bytes;
  SetWholeFigure(device, Figure::kMemory, static_cast<int64_t>(usable_bytes), FigureSource::kDriver);
  SetWholeFigure(device, Figure::kBandwidth, PeakBandwidth(extensions), FigureSource::kDriver);
}

Device DescribeZeGpu(DriverLibrary& driver, ZeHandle gpu, const driver_abi::ZeDeviceProperties& properties) {
  Device device{.name = std::string(properties.name, strnlen(properties.name, sizeof properties.name)),
                .platform = Platform::kLevelZero};
  const auto set = [&](Figure figure, uint64_t value) {
    SetWholeFigure(device, figure, static_cast<int64_t>(value), FigureSource::kDriver);
  };
  const uint64_t lanes = uint64_t{properties.eus_per_subslice} * properties.eu_simd_width;
  set(Figure::kCores, uint64_t{properties.slices} * properties.subslices_per_slice);
  set(Figure::kFpusPerCore, lanes);
  set(Figure::kThreadsPerCore, lanes * properties.threads_per_eu);
  SetClock(device, properties.clock_mhz / 1e3, FigureSource::kDriver);

  driver_abi::ZeComputeProperties compute;
  driver.Call("zeDeviceGetComputeProperties", gpu, &compute);
  const size_t sizes = std::min<size_t>(compute.subgroup_size_count, std::size(compute.subgroup_sizes));
  if (sizes > 0) set(Figure::kWarpSize, std::ranges::max(std::span(compute.subgroup_sizes, sizes)));
  for (const Figure each :
       {Figure::kSharedMemoryPerBlock, Figure::kSharedMemoryPerBlockOptIn, Figure::kSharedMemoryPerCore}) {
    set(each, compute.shared_bytes);
  }
  uint64_t largest_cache = 0;
  for (const auto& each : ListItems<driver_abi::ZeCacheProperties>(driver, "zeDeviceGetCacheProperties", gpu))
    largest_cache = std::max(largest_cache, each.bytes);
  set(Figure::kL2Cache, largest_cache);
  ReadMemoryModules(driver, gpu, device);
  return device;
}

}  // namespace

absl::StatusOr<Device> ProbeLevelZero(DriverLibrary& driver) {
  driver.Call("zeInit", driver_abi::kZeInitGpuOnly);
  for (const ZeHandle vendor : ListItems<ZeHandle>(driver, "zeDriverGet")) {
    for (const ZeHandle each : ListItems<ZeHandle>(driver, "zeDeviceGet", vendor)) {
      driver_abi::ZeDeviceProperties properties;
      driver.Call("zeDeviceGetProperties", each, &properties);
      if (properties.type != driver_abi::kZeDeviceTypeGpu) continue;
      Device device = DescribeZeGpu(driver, each, properties);
      if (driver.code() == 0) return device;
    }
  }
  return driver.code() == 0 ? driver.NoDevice() : driver.FailedToStart();
}

}  // namespace hlofuse
