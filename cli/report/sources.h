// The user's lines and op names behind a launch.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hlofuse/hlo/instruction_view.h"
#include "hlofuse/hlo/source_map.h"

namespace hlofuse::cli {

// Each is distinct. The launch's own, which is its hero's, comes first, and then those nearest to its outputs.
struct Sources {
  std::vector<SourceLocation> lines;
  std::vector<std::string_view> op_names;
};

Sources SourcesOf(InstructionView launch, SourceMap& map);

// The frames outside installed packages at the launch's first source, the outermost first.
std::vector<SourceLocation> StackOf(InstructionView launch, SourceMap& map);

// `dir/model.py:12`
std::string FullLine(const SourceLocation& location);
// `model.py:12`, or nothing.
std::string ShortLine(const Sources& sources);
// `model.py:12,14,+3 reduce_sum`: what fits in a table.
std::string Abridge(const Sources& sources);

// What a library call calls, or else the opcode.
std::string_view CalleeOrOpcode(const Instruction& instruction);

}  // namespace hlofuse::cli
