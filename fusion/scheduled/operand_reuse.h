// When XLA lets one of its own kernels write a result over an operand that is no longer needed.
#pragma once

#include <cstddef>

#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse::scheduled {

// `result` counts the instruction's arrays. This says only that it may: see InPlaceAliases for when it must.
bool CanReuseOperand(InstructionView instruction, size_t position, size_t result);

}  // namespace hlofuse::scheduled
