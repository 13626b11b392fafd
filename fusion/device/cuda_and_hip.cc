// The CUDA and HIP probes. HIP copies CUDA's calls, under other names and attribute numbers.
#include <cstddef>
#include <cstdint>

#include "hlofuse/fusion/device/catalogue.h"
#include "hlofuse/fusion/device/driver_abi.h"
#include "hlofuse/fusion/device/figures.h"
#include "hlofuse/fusion/device/probes.h"

namespace hlofuse {
namespace {

constexpr int kDriverNameBytes = 256;

struct DriverCalls {
  Platform platform;
  const char* init;
  const char* get_count;
  const char* get;
  const char* get_name;
  const char* get_memory;
  const char* get_attribute;
  driver_abi::DeviceAttributes attributes;
};

constexpr DriverCalls kCudaCalls = {Platform::kCuda,        "cuInit",
                                    "cuDeviceGetCount",     "cuDeviceGet",
                                    "cuDeviceGetName",      "cuDeviceTotalMem_v2",
                                    "cuDeviceGetAttribute", driver_abi::kCudaAttributes};
constexpr DriverCalls kHipCalls = {
    Platform::kRocm,    "hipInit",           "hipGetDeviceCount",     "hipDeviceGet",
    "hipDeviceGetName", "hipDeviceTotalMem", "hipDeviceGetAttribute", driver_abi::kHipAttributes};

struct MemoryBus {
  int64_t clock_khz;
  int64_t bits;

  // Two transfers a clock.
  int64_t bytes_per_s() const { return clock_khz > 0 && bits > 0 ? 2 * 1000 / 8 * clock_khz * bits : 0; }
};

// The drivers of the Jetson boards report another clock than the memory's, or none.
MemoryBus CorrectedForJetson(MemoryBus bus, int compute_capability) {
  constexpr int kXavier = 72;
  constexpr int kOrin = 87;
  constexpr int kThor = 110;
  if (compute_capability == kXavier) return {2'133'000, bus.bits};
  if (compute_capability == kOrin) return {3'200'000, 256};
  if (compute_capability == kThor && bus.bytes_per_s() == 0) return {4'266'000, 256};
  return bus;
}

absl::StatusOr<Device> ProbeFirstOrdinal(DriverLibrary& driver, const DriverCalls& calls) {
  int count = 0;
  driver.Call(calls.init, 0U);
  driver.Call(calls.get_count, &count);
  if (driver.code() == driver_abi::kNoDevice || (driver.code() == 0 && count <= 0)) return driver.NoDevice();
  int handle = 0;
  char name[kDriverNameBytes + 1] = {};
  size_t memory_bytes = 0;
  driver.Call(calls.get, &handle, 0);
  driver.Call(calls.get_name, name, kDriverNameBytes, handle);
  driver.Call(calls.get_memory, &memory_bytes, handle);
  if (driver.code() != 0) return driver.FailedToStart();

  Device device{.name = name, .platform = calls.platform};
  const auto ask = [&](int attribute) {
    int value = 0;
    return driver.Try(calls.get_attribute, &value, attribute, handle) == 0 ? value : 0;
  };
  const auto set = [&](Figure figure, int64_t value) { SetWholeFigure(device, figure, value, FigureSource::kDriver); };
  const driver_abi::DeviceAttributes& attributes = calls.attributes;
  set(Figure::kMemory, static_cast<int64_t>(memory_bytes));
  set(Figure::kCores, ask(attributes.core_count));
  set(Figure::kL2Cache, ask(attributes.l2_cache_bytes));
  set(Figure::kWarpSize, ask(attributes.warp_size));
  set(Figure::kThreadsPerCore, ask(attributes.threads_per_core));
  set(Figure::kSharedMemoryPerBlock, ask(attributes.shared_bytes_per_block));
  SetClock(device, ask(attributes.clock_khz) / 1e6, FigureSource::kDriver);
  if (device.is_nvidia()) {
    SetComputeCapability(device, ask(driver_abi::kCudaComputeCapabilityMajor),
                         ask(driver_abi::kCudaComputeCapabilityMinor));
    SetFpusByComputeCapability(device);
    set(Figure::kSharedMemoryPerBlockOptIn, ask(driver_abi::kCudaSharedBytesOptIn));
    set(Figure::kSharedMemoryPerCore, ask(driver_abi::kCudaSharedBytesPerCore));
  }
  const MemoryBus reported = {ask(attributes.memory_clock_khz), ask(attributes.memory_bus_bits)};
  const int64_t bandwidth = CorrectedForJetson(reported, device.compute_capability).bytes_per_s();
  SetWholeFigure(device, Figure::kBandwidth, bandwidth,
                 bandwidth == reported.bytes_per_s() ? FigureSource::kDriver : FigureSource::kCatalogue);
  return device;
}

}  // namespace

absl::StatusOr<Device> ProbeCuda(DriverLibrary& driver) { return ProbeFirstOrdinal(driver, kCudaCalls); }
absl::StatusOr<Device> ProbeHip(DriverLibrary& driver) { return ProbeFirstOrdinal(driver, kHipCalls); }

}  // namespace hlofuse
