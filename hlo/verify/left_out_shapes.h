// The shape of an instruction whose text gives none.
#pragma once

#include <span>

#include "absl/status/statusor.h"

#include "hlofuse/hlo/computation_writer.h"

namespace hlofuse {

// As InferShape, but with the layout, the bounds and the precision that XLA's parser would fill in. The verifier
// compares none of those.
absl::StatusOr<const Shape*> InferLeftOutShape(const ComputationWriter& writer, const Instruction& instruction,
                                               std::span<const InstructionId> operands);

}  // namespace hlofuse
