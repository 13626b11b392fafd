// The ops that move or combine elements, on whole arrays.
#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"

#include "hlofuse/hlo/interpreter.h"

namespace hlofuse {

using OperandArrays = std::span<const Array* const>;
// Applies the op's `to_apply` to scalars.
using ScalarFunction = absl::FunctionRef<std::vector<Element>(std::span<const Element>)>;

// For the ops of OpCategory::kIndexing that call nothing, and for bitcast-convert.
Array MoveElements(const Instruction& op, OperandArrays operands);

// For reduce and reduce-window.
Arrays ReduceElements(const Instruction& op, OperandArrays operands, ScalarFunction combine);

// Sums are kept in doubles, or in 64 bits.
Array DotElements(const Instruction& op, OperandArrays operands);

// Stable, whatever the op asks.
Arrays SortElements(const Instruction& op, OperandArrays operands, ScalarFunction comes_first);

Array ScatterElements(const Instruction& op, OperandArrays operands, ScalarFunction combine);

}  // namespace hlofuse
