// Writes HLO text in XLA's style. A module that XLA printed comes back byte for byte, blank lines aside.
#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

#include "hlofuse/hlo/module.h"

namespace hlofuse {

std::string Print(const Module& module);

// The same text in pieces, so that it is never in memory all at once.
void Print(const Module& module, absl::FunctionRef<void(std::string_view)> sink);

// One instruction, after its body if it is a fusion, and without debug information. It is for reading, not for parsing.
std::string PrintExcerpt(const Module& module, InstructionRef instruction);

}  // namespace hlofuse
