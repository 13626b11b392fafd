// The estimated time of a whole run of a module: its kernels, its library calls, and the waits for its collectives.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <ranges>
#include <string_view>
#include <vector>

#include "hlofuse/fusion/kernels.h"
#include "hlofuse/fusion/step/work.h"

namespace hlofuse {

struct LibraryCall {
  InstructionRef instruction;
  double runs = 1;
  Work work;
  // Of one run. It is less than the work's time where the schedule puts other work between a start and its end.
  double exposed_us = 0;
};

enum class StepPart : uint8_t {
  kMatmuls,  // With convolutions and attention, whoever runs them.
  kFusible,
  kCollectives,  // What other work does not hide.
  kOtherCalls,
  kLaunches,  // The least that each kernel and call takes, and the gaps between them.
};
inline constexpr size_t kStepPartCount = static_cast<size_t>(StepPart::kLaunches) + 1;

inline auto AllStepParts() {
  return std::views::iota(size_t{0}, kStepPartCount) |
         std::views::transform([](size_t index) { return static_cast<StepPart>(index); });
}

std::string_view Name(StepPart part);
StepPart PartOf(CallKind kind);

struct StepEstimate {
  std::vector<LibraryCall> calls;  // As the kernel list has them.
  // The kernels that hold a product, a sort or a collective, such as Triton's matmuls.
  std::map<InstructionRef, Work> custom_kernels;
  std::array<double, kStepPartCount> parts_us = {};
  // The least traffic that any fusion could leave: that of library calls and of such kernels, and once each argument
  // and result that only other kernels touch.
  double floor_bytes = 0;
  size_t unknown_loops = 0;  // Each counts one trip.
  size_t conditionals = 0;   // Each counts all of its branches.

  double part_us(StepPart part) const { return parts_us[static_cast<size_t>(part)]; }
  double time_us() const;
};

// `list` is as ListKernels gave it for this module and device.
StepEstimate PriceStep(const Module& module, const Device& device, const KernelList& list);

}  // namespace hlofuse
