// XLA's emitters move, convert and compare floats of eight bits or fewer, but neither reduce them nor do arithmetic.
#pragma once

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Whether any instruction outside a fusion does such arithmetic.
bool HasFloat8Arithmetic(const Module& module);

// Does it in f32, between converts. An elementwise op gives the same result; a reduction rounds only at its end.
void WidenFloat8Arithmetic(Module& module);

}  // namespace hlofuse
