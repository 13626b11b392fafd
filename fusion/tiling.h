// A reduction or a transpose reduced to the few sizes that decide how it is emitted.
#pragma once

#include <cstdint>

#include "hlofuse/hlo/dimension_set.h"

namespace hlofuse {

// In memory order, a row reduction's operand is [reduced, kept, reduced] and a column one's [kept, reduced, kept].
struct ReductionDimensions {
  bool is_row = true;
  int64_t major = 1;
  int64_t middle = 1;
  int64_t minor = 1;

  // The length of the run that threads reduce together.
  int64_t reduced() const { return is_row ? minor : middle; }
  friend bool operator==(const ReductionDimensions&, const ReductionDimensions&) = default;
};

// A transpose without its dimensions of size 1, and with those that stay together merged.
struct TransposeDescription {
  enum class Form : uint8_t { kPacked, kLastDimensionStays, kLastDimensionMoves };

  Form form = Form::kLastDimensionMoves;
  int element_bits = 0;
  DimensionList result_sizes;
  DimensionList permutation;
  int64_t shared_memory_bytes = 0;

  friend bool operator==(const TransposeDescription&, const TransposeDescription&) = default;
};

}  // namespace hlofuse
