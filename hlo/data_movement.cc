#include "hlofuse/hlo/data_movement.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"

#include "hlofuse/hlo/dimension_set.h"

namespace hlofuse {
namespace {

struct Run {
  int64_t size;
  int64_t stride;
  friend bool operator==(Run, Run) = default;
};

// The map from row-major position to memory offset, in a form that is the same for equal maps.
absl::InlinedVector<Run, 8> AddressRuns(const Shape& shape) {
  DimensionList strides(shape.rank());
  int64_t stride = 1;
  for (size_t position = 0; position < shape.rank(); ++position) {
    strides[shape.dimension_at(position)] = stride;
    stride *= shape.dimensions[shape.dimension_at(position)];
  }
  absl::InlinedVector<Run, 8> runs;
  for (size_t d = 0; d < shape.rank(); ++d) {
    const Run next{shape.dimensions[d], strides[d]};
    if (next.size == 1) continue;
    if (!runs.empty() && runs.back().stride == next.stride * next.size) {
      runs.back() = {runs.back().size * next.size, next.stride};
    } else {
      runs.push_back(next);
    }
  }
  return runs;
}

// XLA tests the transpose that it deduces against its own inverse, so it takes only swaps of pairs of dimensions.
bool SwapsDimensionsInPlace(const Shape& a, const Shape& b) {
  if (a.rank() != b.rank()) return false;
  DimensionList permutation(a.rank());
  for (size_t at = 0; at < a.rank(); ++at) {
    if (a.size_of(a.minor_to_major[at]) != b.size_of(b.minor_to_major[at])) return false;
    permutation[b.dimension_at(at)] = a.minor_to_major[at];
  }
  return TransposeIsBitcast(b, a, permutation);
}

}  // namespace

bool EqualIgnoringElementType(const Shape& a, const Shape& b) {
  return &a == &b ||
         (a.is_array() == b.is_array() && a.is_tuple() == b.is_tuple() &&
          std::ranges::equal(a.dimensions, b.dimensions) && std::ranges::equal(a.minor_to_major, b.minor_to_major) &&
          a.dynamic_dimensions == b.dynamic_dimensions && a.layout_details == b.layout_details &&
          std::ranges::equal(a.elements, b.elements,
                             [](const Shape* x, const Shape* y) { return EqualIgnoringElementType(*x, *y); }));
}

bool ReshapeIsBitcast(const Shape& from, const Shape& to) {
  if (from.element_count != to.element_count) return false;
  if (from.element_count == 0 || (from.has_default_layout && to.has_default_layout)) return true;
  return AddressRuns(from) == AddressRuns(to);
}

bool TransposeIsBitcast(const Shape& from, const Shape& to, std::span<const int64_t> permutation) {
  return std::ranges::equal(to.minor_to_major, from.minor_to_major, [&](int64_t result, int64_t operand) {
    return permutation[static_cast<size_t>(result)] == operand;
  });
}

bool MovesOnlyUnitDimensions(const Shape& from, std::span<const int64_t> permutation) {
  int64_t previous = -1;
  return std::ranges::all_of(
      permutation, [&](int64_t each) { return from.size_of(each) == 1 || std::exchange(previous, each) < each; });
}

bool BitcastCompatible(const Shape& a, const Shape& b) {
  if (!a.is_array() || !b.is_array()) return EqualIgnoringElementType(a, b);
  return ReshapeIsBitcast(a, b) || SwapsDimensionsInPlace(a, b);
}

}  // namespace hlofuse
