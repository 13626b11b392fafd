// Which dimensions of an op's arrays are one loop of its work, and can so be split over devices together.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/container/inlined_vector.h"

#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse::sharding {

struct Slot {
  size_t array;  // Counts the op's operands, and then the arrays of its result.
  size_t dimension;
};

// One that no result has is summed over, so to split it leaves each device with a partial result.
using Factor = absl::InlinedVector<Slot, 3>;

// Those that should win a conflict come first. A dimension that is in none must be whole on each device.
std::vector<Factor> FactorsOf(InstructionView op);

}  // namespace hlofuse::sharding
