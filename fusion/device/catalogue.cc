#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

#include "hlofuse/fusion/device.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse {
namespace {

std::string LettersAndDigits(std::string_view name) {
  std::string key = absl::AsciiStrToLower(ToAbsl(name));
  std::erase_if(key, [](unsigned char c) { return !absl::ascii_isalnum(c); });
  return key;
}

}  // namespace

// The figures are those that XLA plans with for each device.
std::vector<Device> KnownDevices() {
  return {
      {.id = "h100-sxm",
       .name = "NVIDIA H100 SXM",
       .compute_capability = 90,
       .core_count = 132,
       .fpus_per_core = 128,
       .threads_per_core = 2048,
       .shared_memory_per_block_bytes = 49'152,
       .l2_cache_bytes = 52'428'800,
       .bandwidth_bytes_per_s = 3'352'320'000'000,
       .clock_ghz = 1.98},
      {.id = "a100-sxm-80",
       .name = "NVIDIA A100 SXM 80 GB",
       .compute_capability = 80,
       .core_count = 108,
       .fpus_per_core = 64,
       .threads_per_core = 2048,
       .shared_memory_per_block_bytes = 49'152,
       .l2_cache_bytes = 41'943'040,
       .bandwidth_bytes_per_s = 2'039'040'000'000,
       .clock_ghz = 1.41},
  };
}

absl::StatusOr<Device> FindDevice(std::string_view name) {
  const std::string wanted = LettersAndDigits(name);
  std::vector<std::string> ids;
  for (const Device& each : KnownDevices()) {
    const std::string full_name = LettersAndDigits(each.name);
    if (wanted == LettersAndDigits(each.id) || wanted == full_name || "nvidia" + wanted == full_name) return each;
    ids.push_back(each.id);
  }
  return absl::NotFoundError(
      Concat("unknown device '", Printable(name), "'; the known ones are ", absl::StrJoin(ids, ", ")));
}

}  // namespace hlofuse
