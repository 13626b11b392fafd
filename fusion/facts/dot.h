// Which matrix products our own kernels compute, as multiplications and sums.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "hlofuse/hlo/dot_dimensions.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// The terms of each sum. `side` is 0 for the left operand, and 1 for the right.
int64_t ContractedSize(const Instruction& dot, size_t side, const Shape& operand);

// The operand's dimension that a dimension of the result runs along, if there is one.
std::optional<size_t> DotOperandDimension(const Instruction& dot, size_t side, const Shape& operand, size_t dimension);

// What the sums are kept in.
ElementType DotAccumulatorType(ElementType result);

// Whether tensor cores would gain nothing on it, and plain sums are at least as precise as it asks.
bool IsSmallDot(InstructionView dot);

// Likewise by the sizes alone, for a product that is not yet written as a dot.
bool IsSmallProduct(const Shape& lhs, const Shape& rhs, const Shape& result, int64_t contracted_size);

}  // namespace hlofuse
