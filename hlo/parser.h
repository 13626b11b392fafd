// Reads HLO text.
#pragma once

#include <string>

#include "absl/status/statusor.h"

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Parses and verifies a module, a lone computation, or a bare list of instructions. An error's message reads
// "SOURCE_NAME:LINE:COLUMN: error: ...", and goes on to show the line with a caret.
absl::StatusOr<Module> Parse(std::string text, std::string source_name = "<text>");

// As Parse, without the verifier. The result can be printed and verified; nothing else may be given it.
absl::StatusOr<Module> ParseUnverified(std::string text, std::string source_name = "<text>");

// Parses one shape, which `module` then owns.
absl::StatusOr<const Shape*> ParseShape(std::string text, Module& module, std::string source_name = "<text>");

}  // namespace hlofuse
