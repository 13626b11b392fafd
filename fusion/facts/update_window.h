// Whether a slice reads the window that a dynamic-update-slice writes.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"

#include "hlofuse/hlo/instruction.h"

namespace hlofuse {

// The instruction that gives the operand at a position, wherever that is defined.
using OperandLookup = absl::FunctionRef<const Instruction*(size_t position)>;

// Whether `reader` is a slice of stride 1, or a dynamic-slice, with the update's start indices. The two must have the
// same rank, and the update an operand for each index; their sizes are the caller's to compare.
bool StartsWhereUpdateStarts(const Instruction& reader, OperandLookup reader_operand, OperandLookup update_operand);

}  // namespace hlofuse
