// XLA launches no kernel for some ops before a matmul, which does them as it reads.
#pragma once

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Has each dot read, in the narrow type, a quantized operand that is only widened and scaled on its way; and read
// through a transpose that swaps its last two dimensions. The result has the right sizes and NOT the right values, so
// it is only for pricing. The module must have been prepared.
void FoldOperandsIntoDots(Module& module);

}  // namespace hlofuse
