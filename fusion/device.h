// The figures of a GPU that fusion reads.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace hlofuse {

struct Device {
  std::string id;              // `h100-sxm`
  std::string name;            // For people.
  int compute_capability = 0;  // 90 for sm_90.
  int64_t core_count = 0;      // Streaming multiprocessors.
  int64_t fpus_per_core = 0;
  int64_t threads_per_core = 0;
  int64_t warp_size = 32;
  int64_t shared_memory_per_block_bytes = 0;  // Without opting in to more.
  int64_t l2_cache_bytes = 0;
  int64_t bandwidth_bytes_per_s = 0;
  double clock_ghz = 0;
};

inline constexpr std::string_view kDefaultDeviceId = "h100-sxm";

std::vector<Device> KnownDevices();

// By id or name, in any case and with any punctuation. An unknown name is an error that lists the known ones.
absl::StatusOr<Device> FindDevice(std::string_view name);

}  // namespace hlofuse
