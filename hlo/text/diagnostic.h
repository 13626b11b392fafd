// Error messages that point into the user's text.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// "FILE:LINE:COLUMN: error: MESSAGE", then the line, then a caret.
absl::Status ErrorAt(const Source& source, size_t offset, std::string_view message);

// As above for an instruction that was parsed, and the bare message for one that was built.
absl::Status ErrorAt(const Module& module, const Instruction& instruction, std::string_view message);

// The text with each byte that is not printable ASCII replaced, so that it cannot drive a terminal.
std::string Printable(std::string_view text);

}  // namespace hlofuse
