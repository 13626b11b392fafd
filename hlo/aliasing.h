// Which values share a buffer.
#pragma once

#include <vector>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Whether the result is its operands' memory under another name.
constexpr bool ReusesOperandBuffers(Opcode opcode) {
  return opcode == Opcode::kBitcast || opcode == Opcode::kWhile ||
         (Category(opcode) == OpCategory::kPlumbing && opcode != Opcode::kParameter && opcode != Opcode::kConstant);
}

// A result that is to be written into an argument's buffer.
struct Donation {
  InstructionId input;  // A parameter, or an element of one.
  InstructionId output;
};

// The entry's are in the module's `input_output_alias`. A computation from a tuple to a tuple of the same shape is
// taken for a loop's body, which donates every element.
std::vector<Donation> FindDonations(const Module& module, ComputationId id);

}  // namespace hlofuse
