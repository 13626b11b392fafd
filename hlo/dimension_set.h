// Sets of dimension numbers, a bit for each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/container/inlined_vector.h"

namespace hlofuse {

// A list of sizes or of dimension numbers.
using DimensionList = absl::InlinedVector<int64_t, 8>;

class DimensionSet {
 public:
  // Nothing if a number repeats or is not below `rank`.
  static std::optional<DimensionSet> Checked(std::span<const int64_t> dimensions, size_t rank) {
    DimensionSet set;
    for (const int64_t each : dimensions) {
      if (each < 0 || static_cast<size_t>(each) >= rank || set.contains(static_cast<size_t>(each))) return std::nullopt;
      set.bits_ |= uint64_t{1} << each;
    }
    return set;
  }

  DimensionSet() = default;
  explicit DimensionSet(std::span<const int64_t> dimensions) {
    for (const int64_t each : dimensions) bits_ |= uint64_t{1} << each;
  }

  bool contains(size_t dimension) const { return (bits_ >> dimension & 1) != 0; }

 private:
  uint64_t bits_ = 0;
};

inline bool IsPermutation(std::span<const int64_t> dimensions, size_t rank) {
  return dimensions.size() == rank && DimensionSet::Checked(dimensions, rank).has_value();
}

// Whether the list is first, first + 1, and so on.
inline bool CountsUpFrom(int64_t first, std::span<const int64_t> dimensions) {
  for (const int64_t each : dimensions) {
    if (each != first++) return false;
  }
  return true;
}

}  // namespace hlofuse
