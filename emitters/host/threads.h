// The threads of one block at a time, each a fiber that runs until it must wait for others.
#pragma once

#include <csetjmp>
#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "boost/context/fiber.hpp"

namespace hlofuse::emit {

// Kernels read this from memory.
struct ThreadPosition {
  uint32_t thread = 0;
  uint32_t block = 0;
};

class HostThreads {
 public:
  // The count is a whole number of warps.
  HostThreads(int64_t count, bool backwards) : threads_(static_cast<size_t>(count)), backwards_(backwards) {}
  HostThreads(const HostThreads&) = delete;
  HostThreads& operator=(const HostThreads&) = delete;
  ~HostThreads();

  const ThreadPosition& position() const { return position_; }

  // A kernel that does not cooperate never waits, so its threads run in a plain loop.
  void Start(std::function<void()> kernel, bool cooperates, size_t stack_bytes);
  absl::Status RunBlock(uint32_t block);

  // For the kernel. `site` tells one instruction from another.
  static void Barrier(HostThreads* self, uint32_t site);
  static uint32_t Shuffle(HostThreads* self, uint32_t site, uint32_t value, uint32_t distance);

 private:
  enum class State : uint8_t { kDone, kAtBarrier, kAtShuffle };
  struct Thread {
    boost::context::fiber fiber;
    State state = State::kDone;
    uint32_t site = 0;
    uint32_t offered = 0;
    std::jmp_buf exit;
  };

  void Wait(State state, uint32_t site);
  // Until all have finished or are at a barrier. Returns false if they go different ways.
  bool RunWarp(size_t first);
  bool Agree(size_t first, size_t count) const;

  std::function<void()> kernel_;
  std::vector<Thread> threads_;
  bool backwards_;
  bool is_ending_ = false;
  ThreadPosition position_;
  boost::context::fiber scheduler_;
  std::vector<uint32_t> shuffled_;  // What the running warp's threads offered last.
};

}  // namespace hlofuse::emit
