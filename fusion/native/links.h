// What the shapes and attributes of one instruction say of how it reads its operands.
#pragma once

#include <optional>

#include "hlofuse/fusion/native/body.h"

namespace hlofuse::native {

// Leaves the link's `operand` unset.
Link DescribeLink(const Instruction& user, size_t position, const Shape& operand);

// Where a result dimension comes from: the operand's index along `dimension` is the result's plus `shift`.
struct DimensionSource {
  size_t dimension;
  int64_t shift = 0;
};

// Nothing where the index is changed in another way, or the dimension is new. Of a concatenate's axis, the shift is
// the caller's to work out.
std::optional<DimensionSource> SourceOf(const Instruction& user, size_t position, const Shape& operand,
                                        size_t dimension);

bool PermutesResults(const Instruction& reduce, const Shape& operand);

int64_t MemoryStride(const Shape& shape, size_t dimension);

// The dimensions that are longer than 1, the most major first.
DimensionList MajorToMinor(const Shape& shape);

}  // namespace hlofuse::native
