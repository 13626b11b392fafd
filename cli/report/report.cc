#include "cli/report/report.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "cli/report/table.h"
#include "cli/study/lookup.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kRowsOnAScreen = 3;  // Of each table. With the summary, the text then has under 40 lines.

double FloorBytes(const Module& module) {
  const Computation& entry = module[module.entry()];
  auto bytes = static_cast<double>(entry.result_shape().padded_byte_size);
  for (const InstructionId each : entry.parameters) bytes += static_cast<double>(entry[each].shape().padded_byte_size);
  return bytes;
}

// Those that `name_of` gives no name are left out.
std::vector<Share> ShareOut(const std::vector<Launch>& launches,
                            absl::FunctionRef<std::string(const Launch&)> name_of) {
  std::map<std::string, Totals> totals;
  for (const Launch& each : launches) {
    const std::string name = name_of(each);
    if (name.empty()) continue;
    if (each.kernel != nullptr) totals[name].Add(*each.kernel);
    if (each.call != nullptr) totals[name].Add(*each.call);
  }
  std::vector<Share> shares;
  for (const auto& [name, sum] : totals) shares.push_back({name, sum});
  std::ranges::sort(shares, {}, [](const Share& each) { return std::pair(-each.totals.step_us, each.name); });
  return shares;
}

// The launches that are at most `radius` boundaries from the selection.
std::set<InstructionRef> Neighbourhood(const Audit& audit, const Selection& centre, size_t radius) {
  std::multimap<InstructionRef, InstructionRef> neighbours;
  for (const Boundary& each : audit.boundaries) {
    neighbours.emplace(each.producer, each.consumer);
    neighbours.emplace(each.consumer, each.producer);
  }
  std::set<InstructionRef> reached;
  for (const Place& each : centre.places) reached.insert(each.launch);
  std::vector<InstructionRef> rim(reached.begin(), reached.end());
  for (size_t step = 0; step < radius && !rim.empty(); ++step) {
    for (const InstructionRef launch : std::exchange(rim, {})) {
      for (auto [at, end] = neighbours.equal_range(launch); at != end; ++at) {
        if (reached.insert(at->second).second) rim.push_back(at->second);
      }
    }
  }
  return reached;
}

template <typename Row>
void KeepTop(Ranking<Row>& ranking, size_t top) {
  if (top == 0 || ranking.shown.size() <= top) return;
  ranking.hidden += ranking.shown.size() - top;
  ranking.shown.resize(top);
}

}  // namespace

Report::Report(const Study& subject, std::optional<Profile> measured)
    : study(subject),
      profile(std::move(measured)),
      launches(RankLaunches(study, profile)),
      audit(AuditKernels(study.module, study.target, study.list, study.forbidden)),
      totals(study.totals()),
      memory(ProfileMemory(study.module)),
      floor_bytes(FloorBytes(study.module)),
      by_emitter(ShareOut(
          launches,
          [](const Launch& each) { return std::string(each.kernel != nullptr ? Name(each.kernel->emitter) : ""); })),
      source_map_(study.module) {}

std::vector<SourceLocation> Report::StackAt(InstructionRef launch) const {
  return StackOf({study.module, launch}, source_map_);
}

double Report::MeasuredUs() const {
  double us = 0;
  for (const Launch& each : launches) us += each.total_measured_us();
  return us;
}

std::string Report::DescribeOp(InstructionRef op) const {
  const std::string line = ShortLine(SourcesAt(op));
  return Concat(Name((*this)[op].opcode()), line.empty() ? "" : " at ", line);
}

std::string Report::DescribeHeaviestOp(const Kernel& kernel) const {
  const auto found = audit.heaviest_ops.find(kernel.instruction);
  return found == audit.heaviest_ops.end() ? "" : DescribeOp(found->second);
}

std::optional<bool> Report::FitsInMemory() const {
  if (device().memory_bytes == 0) return std::nullopt;
  return memory.peak_bytes <= static_cast<double>(device().memory_bytes);
}

std::string Report::DescribeMemory() const {
  const std::string peak = Concat("an estimated peak of ", HumanBytes(memory.peak_bytes));
  const std::optional<bool> fits = FitsInMemory();
  if (!fits) return peak + "; the device's memory is not known";
  return Concat(peak, *fits ? ", which fits" : ", which DOES NOT FIT", " the device's ",
                HumanBytes(static_cast<double>(device().memory_bytes)));
}

bool Report::Matches(const Launch& launch, const std::string& text) const {
  if (launch.kernel != nullptr &&
      (text == Name(launch.kernel->emitter) || text == Name(BoundOf(*launch.kernel, device()))))
    return true;
  return (launch.work != nullptr && text == Name(launch.work->kind)) || ComesFrom(launch.instruction, text);
}

bool Report::ComesFrom(InstructionRef instruction, const std::string& text) const {
  const auto holds = [&](std::string_view where) { return where.find(text) != std::string_view::npos; };
  if (holds((*this)[instruction].name())) return true;
  const Sources sources = SourcesAt(instruction);
  // Line 12 is not line 120.
  const bool is_line = text.find(':') != std::string::npos;
  return std::ranges::any_of(sources.op_names, holds) || std::ranges::any_of(sources.lines, [&](const auto& each) {
           return is_line ? FullLine(each).ends_with(text) : holds(each.file) || holds(each.function);
         });
}

std::string Report::GroupOf(const Launch& launch, Grouping grouping) const {
  if (grouping == Grouping::kBound)
    return std::string(launch.kernel != nullptr ? Name(BoundOf(*launch.kernel, device())) : Name(launch.work->kind));
  const Sources sources = SourcesAt(launch.instruction);
  const SourceLocation location = sources.lines.empty() ? SourceLocation() : sources.lines.front();
  if (grouping == Grouping::kLine) return location.file.empty() ? "(unknown)" : FullLine(location);
  if (!location.function.empty()) return std::string(location.function);
  const std::string_view callee = InlinedFrom({study.module, launch.instruction});
  return std::string(callee.empty() ? study.module[launch.instruction.computation].name : callee);
}

void Report::SelectLaunches(const Options& options, absl::FunctionRef<bool(InstructionRef)> passes) {
  for (const Launch& each : launches) {
    if (!passes(each.instruction)) continue;
    (each.kernel != nullptr ? kernels : calls).shown.push_back(&each);
    if (each.is_far_below_roofline) slow.shown.push_back(&each);
  }
  if (!options.grouping) return;
  groups.shown = ShareOut(
      launches, [&](const Launch& each) { return passes(each.instruction) ? GroupOf(each, *options.grouping) : ""; });
}

absl::Status Report::Select(const Options& options) {
  std::optional<std::set<InstructionRef>> near;
  if (!options.around.empty()) {
    const absl::StatusOr<Selection> centre = Lookup(study.original, study.module).Find(options.around);
    if (!centre.ok()) return centre.status();
    near = Neighbourhood(audit, *centre, options.radius);
  }
  const auto is_near = [&](InstructionRef launch) { return !near || near->contains(launch); };
  std::set<InstructionRef> matching;
  const auto matches = [&](InstructionRef launch) { return options.filter.empty() || matching.contains(launch); };

  for (const Launch& each : launches) {
    if (!options.filter.empty() && Matches(each, options.filter)) matching.insert(each.instruction);
  }
  SelectLaunches(options, [&](InstructionRef each) { return is_near(each) && matches(each); });
  for (const LiveBuffer& each : memory.at_peak) {
    if (is_near(each.writer) && (matches(each.writer) || ComesFrom(each.writer, options.filter)))
      buffers.shown.push_back(&each);
  }
  for (const Boundary& each : audit.boundaries) {
    if (is_near(each.producer) && is_near(each.consumer) && (matches(each.producer) || matches(each.consumer)) &&
        (options.reason.empty() || options.reason == Code(each.verdict.reason))) {
      boundaries.shown.push_back(&each);
    }
  }
  for (const Warning& each : audit.warnings) {
    if (is_near(each.kernel) && matches(each.kernel)) warnings.shown.push_back(&each);
  }

  if (!options.top && options.format == Format::kText) {
    // Many of one kind should not push another off the screen.
    std::set<WarningKind> seen;
    warnings.hidden =
        std::erase_if(warnings.shown, [&](const Warning* each) { return !seen.insert(each->kind).second; });
  }
  const size_t top = options.top.value_or(options.format == Format::kText ? kRowsOnAScreen : 0);
  KeepTop(kernels, top);
  KeepTop(warnings, top);
  KeepTop(groups, top);
  KeepTop(calls, top);
  KeepTop(boundaries, top);
  KeepTop(slow, top);
  KeepTop(buffers, top);
  return absl::OkStatus();
}

}  // namespace hlofuse::cli
