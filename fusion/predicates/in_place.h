// Which operands an instruction overwrites.
#pragma once

#include <cstddef>
#include <vector>

#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// The positions of the operands whose buffers become outputs.
std::vector<size_t> InPlaceOperands(InstructionView instruction);

}  // namespace hlofuse
