#include "cli/study/lookup.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"

#include "cli/study/near_matches.h"
#include "hlofuse/fusion/explain/dataflow.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/source_map.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

void AddBody(const Module& module, InstructionRef fusion, std::vector<Place>& places) {
  const ComputationId id = module[fusion].fused_computation();
  const Computation& body = module[id];
  IdVector<InstructionId, uint8_t> outputs(body.size());
  outputs[body.root] = 1;
  for (const InstructionId each : body.ids() | std::views::reverse) {
    const Opcode opcode = body[each].opcode();
    if (opcode != Opcode::kParameter) places.push_back({{id, each}, fusion, outputs[each] != 0});
    if (outputs[each] == 0 || (opcode != Opcode::kTuple && opcode != Opcode::kBitcast)) continue;
    for (const InstructionId operand : body[each].operands()) outputs[operand] = 1;
  }
}

// Whether one path ends in the other.
bool IsSameFile(std::string_view a, std::string_view b) {
  if (a.size() < b.size()) std::swap(a, b);
  if (b.empty() || !a.ends_with(b)) return false;
  const std::string_view rest = a.substr(0, a.size() - b.size());
  return rest.empty() || rest.back() == '/' || rest.back() == '\\';
}

// A profiler shows `fusion.3` as `fusion_3`.
bool IsProfilerName(std::string_view name, std::string_view shown) {
  return std::ranges::equal(name, shown, [](char a, char b) { return a == b || (b == '_' && (a == '.' || a == '-')); });
}

}  // namespace

bool IsOperation(const Instruction& instruction) {
  using enum Opcode;
  const Opcode opcode = instruction.opcode();
  return Category(opcode) != OpCategory::kPlumbing && opcode != kFusion && opcode != kBitcast && opcode != kBroadcast &&
         opcode != kIota;
}

Lookup::Lookup(const Module& original, const Module& fused) : original_(original), fused_(fused) {
  for (const Launcher& launcher : FindLaunchers(fused)) {
    const Computation& computation = fused[launcher.computation];
    const Dataflow flow(computation);
    for (const InstructionId id : computation.ids()) {
      const InstructionRef ref{launcher.computation, id};
      places_.push_back({ref, {launcher.computation, flow.WriterOf(id)}, true});
      if (computation[id].opcode() == Opcode::kFusion) AddBody(fused, ref, places_);
    }
  }
}

std::vector<Place> Lookup::PlacesWhere(absl::FunctionRef<bool(const Instruction&)> wanted) const {
  std::vector<Place> found;
  for (const Place& each : places_) {
    if (wanted(fused_[each.instruction])) found.push_back(each);
  }
  return found;
}

std::vector<Place> Lookup::PlacesAt(const Offsets& offsets) const {
  return PlacesWhere([&](const Instruction& each) { return offsets.contains(each.source_offset()); });
}

absl::StatusOr<Selection> Lookup::Find(std::string_view query) const {
  const size_t colon = query.rfind(':');
  int64_t line = 0;
  if (colon != std::string_view::npos && absl::SimpleAtoi(ToAbsl(query.substr(colon + 1)), &line) && line >= 0)
    return FindLine(query.substr(0, colon).substr(query.starts_with("./") ? 2 : 0), line);
  return FindName(query.substr(query.starts_with('%') ? 1 : 0));
}

absl::StatusOr<Selection> Lookup::FindName(std::string_view name) const {
  Offsets offsets;
  for (const ComputationId id : original_.computations()) {
    for (const Instruction& each : original_[id].instructions) {
      if (each.name() == name && each.source_offset() != Instruction::kNoSource) offsets.insert(each.source_offset());
    }
  }
  Selection selection;
  selection.places = PlacesWhere(
      [&](const Instruction& each) { return each.name() == name || offsets.contains(each.source_offset()); });
  if (selection.places.empty() && !offsets.empty()) {
    return InvalidInput("'", name,
                        "' is in no kernel: it is unused, repeats an earlier instruction, was inlined away, "
                        "or belongs to a combiner or to a fusion's signature");
  }
  if (selection.places.empty()) {
    selection.places = PlacesWhere([&](const Instruction& each) { return IsProfilerName(each.name(), name); });
    if (selection.places.empty()) return UnknownName(name);
  }
  for (const Place& each : selection.places) {
    if (each.instruction == each.launch && IsProfilerName(fused_[each.launch].name(), name))
      selection.named.push_back(each.launch);
  }
  // A fusion stands for its outputs.
  const std::set<InstructionRef> named(selection.named.begin(), selection.named.end());
  for (const Place& each : places_) {
    if (each.is_output && each.instruction.computation != each.launch.computation && named.contains(each.launch))
      selection.places.push_back(each);
  }
  return selection;
}

absl::StatusOr<Selection> Lookup::FindLine(std::string_view file, int64_t line) const {
  SourceMap sources(fused_);
  const auto is_there = [&](const SourceLocation& each) { return each.line == line && IsSameFile(each.file, file); };
  Selection selection{.places = {}, .named = {}, .is_line = true};
  selection.places = PlacesWhere([&](const Instruction& each) { return sources.AnyFrame(each, is_there); });
  if (selection.places.empty()) return UnknownLine(file, line);
  // Constants and their broadcasts are shared between lines, so they would make far lines look fused.
  const auto does_work = [&](const Place& each) { return IsOperation(fused_[each.instruction]); };
  if (std::ranges::any_of(selection.places, does_work))
    std::erase_if(selection.places, [&](const Place& each) { return !does_work(each); });
  return selection;
}

absl::Status Lookup::UnknownName(std::string_view name) const {
  NearMatches near(name);
  for (const Place& each : places_) near.Consider(fused_[each.instruction].name());
  return InvalidInput("no instruction or kernel is named '", Printable(name), "'", near.Suggestion());
}

absl::Status Lookup::UnknownLine(std::string_view file, int64_t line) const {
  constexpr size_t kMaxLinesOffered = 4;
  SourceMap sources(fused_);
  std::set<std::string_view> files;
  std::set<std::pair<int64_t, int64_t>> lines;  // By distance.
  for (const Place& each : places_) {
    const SourceLocation location = sources.Of(fused_[each.instruction]).location;
    if (!location.file.empty()) files.insert(location.file);
    if (IsSameFile(location.file, file) && location.line >= 0)
      lines.emplace(std::abs(location.line - line), location.line);
  }
  if (files.empty()) return InvalidInput("the module has no source lines; name an instruction or a kernel");
  if (lines.empty()) {
    NearMatches near(file);
    for (const std::string_view each : files) near.Consider(each.substr(each.rfind('/') + 1));
    const std::string suggestion = near.Suggestion();
    return InvalidInput("no instruction comes from '", Printable(file), "'",
                        suggestion.empty() ? Concat("; one file is '", Printable(*files.begin()), "'") : suggestion);
  }
  std::string offered;
  for (const auto& [distance, number] : lines | std::views::take(kMaxLinesOffered))
    offered += Concat(offered.empty() ? "" : ", ", number);
  return InvalidInput("no instruction comes from ", Printable(file), ":", line, "; the nearest lines are ", offered);
}

}  // namespace hlofuse::cli
