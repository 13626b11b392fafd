// How an op reads an operand, as far as shapes and attributes tell: how much of it, and along which dimensions.
// operand_index.h gives the very element, at a far higher cost.
#pragma once

#include <cstdint>
#include <optional>

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// At least one.
double ResultElements(const Instruction& user);

// The size of a reduce-window's window.
float WindowElements(const Instruction& instruction);

// For the whole result, each element as often as it is read.
double ElementsRead(const Instruction& user, size_t position, const Shape& operand);

// That over the operand's size, as XLA's cost model counts it.
float OperandUtilization(InstructionView instruction, size_t position);

// Where a result dimension comes from: the operand's index along `dimension` is the result's plus `shift`.
struct DimensionSource {
  size_t dimension;
  int64_t shift = 0;
};

// Nothing where the index is changed in another way, or the dimension is new. Of a concatenate's axis, the shift is
// the caller's to work out.
std::optional<DimensionSource> SourceOf(const Instruction& user, size_t position, const Shape& operand,
                                        size_t dimension);

// Whether it is a transpose or a copy after which a warp no longer reads adjacent elements.
bool BreaksCoalescing(InstructionView instruction);

int64_t MemoryStride(const Shape& shape, size_t dimension);

// The dimensions that are longer than 1, the most major first.
DimensionList MajorToMinor(const Shape& shape);

// The last of those, or the rank if there is none.
size_t MostMinorLongDimension(const Shape& shape);

}  // namespace hlofuse
