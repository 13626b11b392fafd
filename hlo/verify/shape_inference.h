// The shape that an instruction's operands and attributes give it.
#pragma once

#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/module.h"

namespace hlofuse {

// For an instruction that is about to be added; its own shape is ignored. Fails for ops such as broadcast, whose
// operands do not settle the shape.
absl::StatusOr<const Shape*> InferShape(const ComputationWriter& writer, const Instruction& instruction,
                                        std::span<const InstructionId> operands);

// For a tuple that is not written out in text. Tuples of tuples can double in size with each instruction.
absl::Status CheckTupleLimits(std::span<const Shape* const> elements);

// Whether the operands and attributes are valid and give the declared shape. Layouts are not compared. Ops that
// never fuse are taken at their word.
absl::Status CheckShape(const Module& module, const Computation& computation, const Instruction& instruction);

}  // namespace hlofuse
