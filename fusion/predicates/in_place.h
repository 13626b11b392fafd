// Which operands an instruction overwrites.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// The positions of the operands whose buffers become outputs.
std::vector<size_t> InPlaceOperands(InstructionView instruction);
// The one whose buffer becomes this output of a fusion with several.
std::optional<size_t> InPlaceOperandOf(InstructionView fusion, size_t output);

}  // namespace hlofuse
