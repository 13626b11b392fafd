// What a plan is made for: a device, and the emitters that will lower its kernels.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "hlofuse/fusion/device.h"

namespace hlofuse {

struct Backend;

enum class Emitters : uint8_t { kXla, kNative };

class Target {
 public:
  // Only the fusions that XLA's own emitters lower.
  static Target Xla(Device device) { return {std::move(device), Emitters::kXla}; }
  // Also those that only hlofuse's emitters lower.
  static Target Native(Device device) { return {std::move(device), Emitters::kNative}; }
  // Either, with the additions and removals of a backend that has emitters of its own. See backend.h.
  static Target Custom(Device device, Backend backend, Emitters beneath = Emitters::kXla);

  Target(Device device, Emitters emitters) : device_(std::move(device)), emitters_(emitters) {}

  const Device& device() const { return device_; }
  Emitters emitters() const { return emitters_; }
  // Null unless it is custom.
  const Backend* backend() const { return backend_.get(); }

 private:
  Device device_;
  Emitters emitters_;
  std::shared_ptr<const Backend> backend_;
};

}  // namespace hlofuse
