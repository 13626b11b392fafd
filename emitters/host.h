// Runs the LLVM modules of a program on this machine's processor, with their barriers, shuffles and atomics.
//
// It reports an access that is out of bounds or out of alignment, and threads that disagree about a barrier. Memory
// that a kernel should write is poisoned first. It cannot show how a GPU orders accesses to memory, nor the last bits
// of libdevice's functions.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "hlofuse/emitters/launch/run.h"

namespace hlofuse {

// What one launch really did.
struct LaunchCounts {
  std::string instruction;
  int64_t bytes_loaded = 0;  // Of global memory.
  int64_t bytes_stored = 0;
  int64_t float_operations = 0;  // A function of libdevice counts as one.
  // The 32-byte sectors that each access of a warp touched, and the fewest that could have held its bytes.
  int64_t sectors = 0;
  int64_t least_sectors = 0;
  // Turns that shared memory took, and those among them that were due to bank conflicts.
  int64_t shared_turns = 0;
  int64_t bank_conflicts = 0;
};

struct HostOptions {
  // The order of blocks and of threads. A race often shows in only one.
  bool backwards = false;
  // If set, each launch is counted. That is much slower.
  std::vector<LaunchCounts>* counts = nullptr;
};

// For a program in CodeFormat::kLlvm.
absl::StatusOr<std::unique_ptr<launch::Executor>> OpenHost(const HostOptions& options = {});

}  // namespace hlofuse
