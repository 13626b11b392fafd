// Whether a change of shape leaves every element where it is in memory. Element types are ignored.
#pragma once

#include <cstdint>
#include <span>

#include "hlofuse/hlo/shape.h"

namespace hlofuse {

bool EqualIgnoringElementType(const Shape& a, const Shape& b);

bool ReshapeIsBitcast(const Shape& from, const Shape& to);

// Result dimension i is operand dimension `permutation[i]`.
bool TransposeIsBitcast(const Shape& from, const Shape& to, std::span<const int64_t> permutation);

// Whether the dimensions that are longer than 1 keep their order.
bool MovesOnlyUnitDimensions(const Shape& from, std::span<const int64_t> permutation);

// The shapes are equal, or a reshape or a swap of dimensions between them moves no data. This is not transitive.
bool BitcastCompatible(const Shape& a, const Shape& b);

}  // namespace hlofuse
