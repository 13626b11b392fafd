// Which operands an instruction overwrites.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "hlofuse/hlo/instruction_view.h"
#include "hlofuse/hlo/text/alias_text.h"

namespace hlofuse {

// The positions of the operands whose buffers become outputs.
std::vector<size_t> InPlaceOperands(InstructionView instruction);
// Each result that buffer assignment must put into an operand's buffer, those of collectives too.
std::vector<Alias> InPlaceAliases(InstructionView instruction);
// The operand whose buffer becomes this output of a fusion with several.
std::optional<size_t> InPlaceOperandOf(InstructionView fusion, size_t output);

}  // namespace hlofuse
