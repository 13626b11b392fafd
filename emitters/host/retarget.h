// Turns a kernel for NVPTX into one for this machine, by replacing only what belongs to the GPU.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "llvm/IR/Module.h"

#include "hlofuse/emitters/host/access_meter.h"
#include "hlofuse/emitters/host/threads.h"

namespace hlofuse::emit {

// The function that is added. It takes the kernel's arguments as an array.
inline constexpr char kHostEntry[] = "run_thread";

// The module is given the addresses of these, so it serves for one launch.
struct HostRuntime {
  HostThreads& threads;
  std::span<const std::span<char>> buffers;  // By argument.
  std::span<char> shared;
  AccessMeter& meter;
};

// Gives whether the kernel's threads wait for each other. Fails on an instruction of the GPU's that it does not know.
absl::StatusOr<bool> RetargetToHost(llvm::Module& module, llvm::Function& kernel, const HostRuntime& runtime);

}  // namespace hlofuse::emit
