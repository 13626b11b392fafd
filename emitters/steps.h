// Gives the entry's values their buffers, and puts its launches in order.
#pragma once

#include <cstddef>

#include "hlofuse/emitters/launch/program.h"
#include "hlofuse/hlo/module.h"

namespace hlofuse::emit {

inline constexpr size_t kNoKernel = ~size_t{0};

// `kernels` gives each instruction's place in the manifest's list. Fills in the rest of the manifest, and adds the
// constants' files.
void AddSteps(const Module& module, const IdVector<InstructionId, size_t>& kernels, launch::Program& program);

}  // namespace hlofuse::emit
