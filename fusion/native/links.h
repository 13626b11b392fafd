// What the way in which an instruction reads its operands means for threads that follow the order of memory.
#pragma once

#include "hlofuse/fusion/native/body.h"

namespace hlofuse::native {

// Leaves the link's `operand` unset.
Link DescribeLink(const Instruction& user, size_t position, const Shape& operand);

bool PermutesResults(const Instruction& reduce, const Shape& operand);

}  // namespace hlofuse::native
