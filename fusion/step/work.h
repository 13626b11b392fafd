// What one run of a library call, a collective or another compiler's fusion does, and how long that should take.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "hlofuse/fusion/device.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

enum class CallKind : uint8_t { kMatmul, kConvolution, kAttention, kCollective, kSort, kOther };

std::string_view Name(CallKind kind);

struct Work {
  CallKind kind = CallKind::kOther;
  double bytes_read = 0;
  double bytes_written = 0;  // Without a workspace.
  double flops = 0;
  double peak_flops_per_s = 0;     // For its types and its precision.
  int64_t group_size = 0;          // Of a collective.
  double time_us = 0;              // An estimate.
  double launch_us = 0;            // The part of that which the smallest such call takes too.
  std::string_view unpriced = {};  // Why there is no estimate; empty if there is one.

  double bytes() const { return bytes_read + bytes_written; }
  bool is_priced() const { return unpriced.empty(); }
};

Work PriceLibraryCall(InstructionView call, const Device& device);

// For a fusion that holds a product, a sort or a library call, or that copies a slice of a buffer. Nothing for others.
std::optional<Work> PriceCustomFusion(InstructionView fusion, const Device& device);

}  // namespace hlofuse
