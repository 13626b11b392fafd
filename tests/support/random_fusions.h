// Fusions that no planner would make, but that a module may hold.
#pragma once

#include <cstdint>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Wraps runs of the entry's instructions in fusions, legal for an emitter or not. They return inner values, views,
// parameters and repeats, in any order and in nested tuples, and take repeated and unused operands. Fusions nest if
// this is done twice.
Module WithRandomFusions(Module module, uint32_t seed);

}  // namespace hlofuse
