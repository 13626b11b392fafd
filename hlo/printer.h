// Writes HLO text in XLA's style. A module that XLA printed comes back byte for byte, blank lines aside.
#pragma once

#include <string>

#include "hlofuse/hlo/module.h"

namespace hlofuse {

std::string Print(const Module& module);

}  // namespace hlofuse
