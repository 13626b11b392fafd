#include "cli/report/sources.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"

#include "cli/study/lookup.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kAbridgedLines = 3;
constexpr size_t kAbridgedNameBytes = 28;
constexpr size_t kMostStackFrames = 64;

std::string_view LastPart(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1).substr(0, kAbridgedNameBytes);
}

}  // namespace

Sources SourcesOf(InstructionView launch, SourceMap& map) {
  Sources sources;
  absl::flat_hash_set<std::pair<std::string_view, int64_t>> seen_lines;
  absl::flat_hash_set<std::string_view> seen_names;
  const auto add = [&](const Instruction& instruction) {
    const auto [location, op_name] = map.Of(instruction);
    if (!location.file.empty() && seen_lines.emplace(location.file, location.line).second)
      sources.lines.push_back(location);
    if (!op_name.empty() && seen_names.insert(op_name).second) sources.op_names.push_back(op_name);
  };
  add(*launch);
  if (!launch.is_fusion()) return sources;
  // A constant or a broadcast bears the line of whichever user came first.
  for (const Instruction& each : launch.body().instructions | std::views::reverse) {
    if (IsOperation(each) || &each == &*launch.fused_root()) add(each);
  }
  return sources;
}

std::vector<SourceLocation> StackOf(InstructionView launch, SourceMap& map) {
  std::vector<SourceLocation> stack;
  const auto collect = [&](const Instruction& instruction) {
    map.AnyFrame(instruction, [&](const SourceLocation& each) {
      if (!each.file.empty() && !IsInstalled(each.file) && std::ranges::count(stack, each) == 0) stack.push_back(each);
      return stack.size() == kMostStackFrames;
    });
    const SourceLocation own = map.Of(instruction).location;
    if (stack.empty() && !own.file.empty()) stack.push_back(own);
  };
  collect(*launch);
  if (launch.is_fusion()) {
    for (const Instruction& each : launch.body().instructions | std::views::reverse) {
      if (stack.empty() && IsOperation(each)) collect(each);
    }
  }
  std::ranges::reverse(stack);
  return stack;
}

std::string FullLine(const SourceLocation& location) { return Concat(location.file, ":", location.line); }

std::string ShortLine(const Sources& sources) {
  return sources.lines.empty() ? "" : Concat(LastPart(sources.lines.front().file), ":", sources.lines.front().line);
}

std::string Abridge(const Sources& sources) {
  std::string text = ShortLine(sources);
  size_t shown = text.empty() ? 0 : 1;
  for (const SourceLocation& each : sources.lines | std::views::drop(1)) {
    if (shown == kAbridgedLines || each.file != sources.lines.front().file) continue;
    text += Concat(",", each.line);
    ++shown;
  }
  if (shown < sources.lines.size()) text += Concat(",+", sources.lines.size() - shown);
  if (!sources.op_names.empty()) text += Concat(text.empty() ? "" : " ", LastPart(sources.op_names.front()));
  return text;
}

std::string_view CalleeOrOpcode(const Instruction& instruction) {
  const std::string_view target = CustomCallTarget(instruction);
  return target.empty() ? Name(instruction.wrapped_opcode()) : target;
}

}  // namespace hlofuse::cli
