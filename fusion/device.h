// The figures of a device that fusion reads, and the ways to come by them: by name, from a file, or from a driver.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace hlofuse {

enum class Platform : uint8_t { kCuda, kRocm, kLevelZero, kTpu };

// The numbers of a Device, in the order in which they are shown.
enum class Figure : uint8_t {
  kMemory,
  kBandwidth,
  kCores,
  kFpusPerCore,
  kClock,
  kL2Cache,
  kWarpSize,
  kThreadsPerCore,
  kSharedMemoryPerBlock,
  kSharedMemoryPerBlockOptIn,
  kSharedMemoryPerCore,
  kF16Rate,
  kBf16Rate,
  kTf32Rate,
  kF8Rate,
  kInt8Rate,
  kF64Rate,
  kLink,
};
inline constexpr size_t kFigureCount = static_cast<size_t>(Figure::kLink) + 1;

// kAssumed is a figure that planning needs and no source gives, taken from a related architecture.
enum class FigureSource : uint8_t { kUnknown, kCatalogue, kAssumed, kTargetConfig, kDriver, kOverride };

// A figure that is not known is 0, except for the warp size.
struct Device {
  std::string id;              // `h100-sxm`
  std::string name;            // For people.
  int compute_capability = 0;  // 90 for sm_90, and 0 unless it is NVIDIA's.
  int64_t core_count = 0;      // Streaming multiprocessors, compute units or Xe-cores.
  int64_t fpus_per_core = 0;
  int64_t threads_per_core = 0;
  int64_t warp_size = 32;
  int64_t shared_memory_per_block_bytes = 0;  // Without opting in to more.
  int64_t l2_cache_bytes = 0;
  int64_t bandwidth_bytes_per_s = 0;
  double clock_ghz = 0;
  int64_t memory_bytes = 0;
  int64_t shared_memory_per_block_opt_in_bytes = 0;
  int64_t shared_memory_per_core_bytes = 0;
  Platform platform = Platform::kCuda;
  std::string architecture = {};  // `sm_90`, `gfx90a`, `PVC`
  std::array<FigureSource, kFigureCount> sources = {};
  // The peak rates of dense matrix products. A type without one runs at the rate of a wider type.
  int64_t f16_flops_per_s = 0;
  int64_t bf16_flops_per_s = 0;
  int64_t tf32_flops_per_s = 0;
  int64_t f8_flops_per_s = 0;
  int64_t int8_ops_per_s = 0;
  int64_t f64_flops_per_s = 0;
  int64_t link_bytes_per_s = 0;  // To the other devices of its node, in one direction.

  bool is_nvidia() const { return platform == Platform::kCuda; }
  FigureSource source_of(Figure figure) const { return sources[static_cast<size_t>(figure)]; }
};

std::string_view Name(Platform platform);
std::string_view Name(Figure figure);  // That of its member of Device.
std::string_view Name(FigureSource source);

inline constexpr std::string_view kDefaultDeviceId = "h100-sxm";

std::vector<Device> KnownDevices();

// By id, driver name or cloud name, in any case and with any punctuation. The error lists the candidates for an
// ambiguous name, and the known ones and near names for an unknown one.
absl::StatusOr<Device> FindDevice(std::string_view name);

// Reads the text form of XLA's GpuTargetConfigProto. An error's message reads "SOURCE_NAME:LINE:COLUMN: error: ...".
absl::StatusOr<Device> ParseTargetConfig(std::string text, std::string source_name = "<text>");

struct DetectedDevice {
  Device device;
  std::string warning;  // Empty unless one of the driver's figures was set aside.
};

// The first GPU of the CUDA, HIP or Level Zero driver, tried in that order and loaded at run time. The catalogue fills
// in what the driver does not say.
absl::StatusOr<DetectedDevice> DetectDevice();

// Replaces one figure, as in `bandwidth_bytes_per_s=2e12`.
absl::Status OverrideFigure(Device& device, std::string_view assignment);

// Fails for a TPU, and for a device that lacks a figure without which no kernel can be priced.
absl::Status CheckCanPlanFor(const Device& device);

}  // namespace hlofuse
