// Checks each access of a kernel to memory, and counts what a GPU would make of each warp's.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"

#include "hlofuse/emitters/host.h"
#include "hlofuse/emitters/host/threads.h"

namespace hlofuse::emit {

class AccessMeter {
 public:
  struct Site {
    uint32_t bytes = 0;
    bool is_shared = false;
    bool is_store = false;
    bool is_table = false;  // A constant's, which is in no buffer.
  };

  AccessMeter(const ThreadPosition& position, std::span<const std::span<char>> buffers, std::span<char> shared)
      : position_(position), buffers_(buffers), shared_(shared) {}

  uint32_t AddSite(Site site);
  // For the kernel. Gives the address to use, which is a harmless one in place of a wrong one.
  static char* Access(AccessMeter* self, uint32_t site, char* address);
  void EndBlock();

  LaunchCounts& counts() { return counts_; }
  const absl::Status& status() const { return status_; }

 private:
  // The addresses of one instruction of one warp, by lane. Zero for a thread that sat it out.
  using Request = std::array<uintptr_t, 32>;

  void CountSectors(const Request& request, uint32_t bytes);
  void CountBanks(const Request& request, uint32_t bytes);

  const ThreadPosition& position_;
  std::span<const std::span<char>> buffers_;
  std::span<char> shared_;
  std::vector<Site> sites_;
  // By site and thread; and by site, warp and how often the thread had been there.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> visits_;
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, uint32_t>, Request> requests_;
  LaunchCounts counts_;
  absl::Status status_;
  alignas(16) std::array<char, 16> harmless_{};
};

}  // namespace hlofuse::emit
