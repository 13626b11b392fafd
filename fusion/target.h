// What a plan is made for: a device, and the emitters that will lower its kernels.
#pragma once

#include <utility>

#include "hlofuse/fusion/device.h"

namespace hlofuse {

class Target {
 public:
  // Only the fusions that XLA's own emitters lower.
  static Target Xla(Device device) { return Target(std::move(device)); }

  const Device& device() const { return device_; }

 private:
  explicit Target(Device device) : device_(std::move(device)) {}

  Device device_;
};

}  // namespace hlofuse
