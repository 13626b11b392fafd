// Checks each access of a kernel to memory, and on request counts what a GPU would make of each warp's.
#pragma once

#include <array>
#include <cstdint>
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
    size_t array_bytes = 0;  // Of the argument, the table or the shared memory that its address is derived from.
    bool is_shared = false;
    bool is_store = false;
  };

  AccessMeter(const ThreadPosition& position, const HostOptions& options)
      : position_(position), is_counting_(options.counts != nullptr) {}

  uint32_t AddSite(Site site);
  // For the kernel. Gives the address to use, which is a harmless one in place of a wrong one.
  static char* Access(AccessMeter* self, uint32_t site, const char* array, char* address);
  void EndBlock();

  bool is_counting() const { return is_counting_; }
  LaunchCounts& counts() { return counts_; }
  const absl::Status& status() const { return status_; }

 private:
  // The addresses of one instruction of one warp, by lane. Zero for a thread that sat it out.
  using Request = std::array<uintptr_t, 32>;

  void CountSectors(const Request& request, uint32_t bytes);
  void CountBanks(const Request& request, uint32_t bytes);

  const ThreadPosition& position_;
  bool is_counting_;
  std::vector<Site> sites_;
  // By site and thread; and by site, warp and how often the thread had been there.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> visits_;
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, uint32_t>, Request> requests_;
  LaunchCounts counts_;
  absl::Status status_;
  alignas(16) std::array<char, 16> harmless_{};
};

}  // namespace hlofuse::emit
