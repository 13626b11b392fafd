// What a plan is made for: a device, and the emitters that will lower its kernels.
#pragma once

#include <cstdint>
#include <utility>

#include "hlofuse/fusion/device.h"

namespace hlofuse {

enum class Emitters : uint8_t { kXla, kNative };

class Target {
 public:
  // Only the fusions that XLA's own emitters lower.
  static Target Xla(Device device) { return {std::move(device), Emitters::kXla}; }
  // Also those that only hlofuse's emitters lower.
  static Target Native(Device device) { return {std::move(device), Emitters::kNative}; }

  Target(Device device, Emitters emitters) : device_(std::move(device)), emitters_(emitters) {}

  const Device& device() const { return device_; }
  Emitters emitters() const { return emitters_; }

 private:
  Device device_;
  Emitters emitters_;
};

}  // namespace hlofuse
