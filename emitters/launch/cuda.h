// Runs PTX on the first NVIDIA GPU, through a driver that is loaded at run time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hlofuse/emitters/launch/run.h"

namespace hlofuse::launch {

// By CUDA events.
struct Measurements {
  struct Launch {
    const KernelEntry* kernel;
    double time_us;
  };

  std::string device;
  double copy_bytes_per_s = 0;  // Read and written, by the driver's own copy.
  std::vector<Launch> launches;
};

// With `measurements`, which must outlive the executor, each kernel is also timed. It is then launched many times, so
// the values of one that works in place mean nothing.
absl::StatusOr<std::unique_ptr<Executor>> OpenCuda(Measurements* measurements = nullptr);

}  // namespace hlofuse::launch
