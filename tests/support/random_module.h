// Seeded modules that crowd many of fusion's hard cases into a few instructions.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// The same arguments give the same module, on every platform.
Module RandomModule(uint32_t seed, size_t operations);
// Small arrays of integers, and no library calls.
Module RunnableRandomModule(uint32_t seed, size_t operations);
// Stencils in a row on an array of integers, with edges that wrap, repeat, mirror or are zero.
Module RandomStencils(uint32_t seed, size_t steps);

}  // namespace hlofuse
