// The report as one page: page/page.html, with its style and script, around the JSON form and what only the page needs.
#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "cli/report/json.h"
#include "cli/report/page.h"
#include "cli/report/summary.h"
#include "cli/report/table.h"
#include "cli/report/writers.h"
#include "hlofuse/hlo/distinct.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kMostMemoryBars = 275;  // Two pixels each.
constexpr size_t kMostOpNameFrames = 32;

// Such as `Made with --top 3, which leaves out 12 kernels.` Empty if the page has everything.
std::string DescribeLimits(const Report& report, const Options& options) {
  std::vector<std::string> flags;
  if (options.top.value_or(0) > 0) flags.push_back(Concat("--top ", *options.top));
  for (const auto& [flag, value] :
       {std::pair("--filter ", &options.filter), {"--reason ", &options.reason}, {"--around ", &options.around}}) {
    if (!value->empty()) flags.push_back(flag + *value);
  }
  if (flags.empty()) return "";
  const auto of = [](size_t shown, size_t all, std::string_view one, std::string_view several) {
    return Concat(shown, " of ", Counted(static_cast<double>(all), one, several));
  };
  return Concat("Made with ", absl::StrJoin(flags, " "), ", so it has ",
                of(report.kernels.shown.size(), report.totals.kernels, "kernel", "kernels"), ", ",
                of(report.calls.shown.size(), report.totals.library_calls, "library call", "library calls"), " and ",
                of(report.boundaries.shown.size(), report.audit.boundaries.size(), "boundary", "boundaries"),
                ". The summary and the memory's chart are of the whole module.");
}

// By bound, by reason and by a buffer's role.
nlohmann::json RemediesAsJson(const Report& report) {
  nlohmann::json remedies = nlohmann::json::object();
  for (const Launch* each : report.kernels.shown) {
    const Bound bound = BoundOf(*each->kernel, report.device());
    remedies[std::string(Name(bound))] = Remedy(bound, report.emitters());
  }
  for (const Boundary* each : report.boundaries.shown)
    remedies[std::string(Code(each->verdict.reason))] = Remedy(each->verdict.reason, report.emitters());
  for (const LiveBuffer* each : report.buffers.shown) remedies[std::string(Name(each->role))] = Remedy(each->role);
  return remedies;
}

// Of the ends of boundaries and the subjects of warnings, which the page may not have.
nlohmann::json FirstLinesAsJson(const Report& report) {
  std::vector<InstructionRef> ends;
  for (const Boundary* each : report.boundaries.shown) ends.insert(ends.end(), {each->producer, each->consumer});
  for (const Warning* each : report.warnings.shown) ends.push_back(each->kernel);
  SortDistinct(ends);
  nlohmann::json lines = nlohmann::json::object();
  for (const InstructionRef each : ends) {
    const Sources sources = report.SourcesAt(each);
    if (!sources.lines.empty())
      lines[Concat(report.study.module[each.computation].name, "/", report[each].name())] =
          FullLine(sources.lines.front());
  }
  return lines;
}

// Each bar is the highest of some neighbouring samples.
nlohmann::json MemoryAsJson(const Report& report) {
  const std::span<const MemorySample> timeline = report.memory.timeline;
  const size_t per_bar = timeline.size() / kMostMemoryBars + 1;
  nlohmann::json samples = nlohmann::json::array();
  for (size_t first = 0; first < timeline.size(); first += per_bar) {
    const MemorySample highest = std::ranges::max(timeline.subspan(first, std::min(per_bar, timeline.size() - first)),
                                                  {}, &MemorySample::live_bytes);
    samples.push_back({{"name", report[highest.instruction].name()},
                       {"computation", report.study.module[highest.instruction.computation].name},
                       {"sources", LinesAsJson(report.SourcesAt(highest.instruction))},
                       {"bytes", highest.live_bytes}});
  }
  return {{"samples", std::move(samples)},
          {"peak", report.memory.peak_sample / per_bar},
          {"buffer_count", report.memory.at_peak.size()}};
}

// Gives rows their stacks, and kernels and calls their HLO and their neighbours.
class PageRows {
 public:
  explicit PageRows(const Report& report) : report_(report), module_(report.study.module), writers_(module_) {
    for (const Ranking<const Launch*>* ranking : {&report.kernels, &report.calls}) {
      for (const Launch* each : ranking->shown) AddStack(each->instruction);
    }
    for (const LiveBuffer* each : report.buffers.shown) AddStack(each->writer);
  }

  // What the numbers in a stack stand for.
  const std::vector<std::string>& frames() const { return frames_; }

  void Extend(InstructionRef instruction, nlohmann::json& row) {
    row["stack"] = stacks_[instruction];
    std::vector<std::string_view> functions;
    for (const SourceLocation& each : report_.SourcesAt(instruction).lines) functions.push_back(each.function);
    SortDistinct(functions);
    row["functions"] = functions;
    if (!row.contains("runs")) return;  // A buffer.
    row["hlo"] = PrintExcerpt(module_, instruction);
    nlohmann::json& reads = row["reads"] = nlohmann::json::array();
    for (const InstructionRef each : writers_.WritersFor(instruction))
      reads.push_back({{"name", module_[each].name()}, {"computation", module_[each.computation].name}});
    const auto heaviest = report_.audit.heaviest_ops.find(instruction);
    row["heaviest"] = heaviest == report_.audit.heaviest_ops.end() ? "" : report_.DescribeOp(heaviest->second);
  }

 private:
  // Its functions and then its line. Without stack frames, the scopes of its op name stand in for the functions.
  void AddStack(InstructionRef instruction) {
    const auto [stack, is_new] = stacks_.try_emplace(instruction);
    if (!is_new) return;
    std::vector<std::string> names;
    const Sources sources = report_.SourcesAt(instruction);
    for (const SourceLocation& each : report_.StackAt(instruction)) {
      if (!each.function.empty()) names.emplace_back(each.function);
    }
    if (names.empty() && !sources.op_names.empty())
      names =
          absl::StrSplit(ToAbsl(sources.op_names.front()), absl::MaxSplits('/', kMostOpNameFrames), absl::SkipEmpty());
    if (!sources.lines.empty()) names.push_back(ShortLine(sources));
    if (names.empty()) names = {"(no source)", std::string(module_[instruction].name())};
    for (const std::string& each : names) {
      const auto [number, is_new_frame] = frame_numbers_.try_emplace(each, frames_.size());
      if (is_new_frame) frames_.push_back(Printable(each));
      stack->second.push_back(number->second);
    }
  }

  const Report& report_;
  const Module& module_;
  WriterFinder writers_;
  std::map<InstructionRef, std::vector<size_t>> stacks_;
  std::map<std::string, size_t> frame_numbers_;
  std::vector<std::string> frames_;
};

}  // namespace

std::string AsHtml(const Report& report, const Options& options) {
  const Device& device = report.device();
  PageRows rows(report);
  nlohmann::json data = SummaryAsJson(report);
  data["title"] = DescribeModule(report.study);
  data["limits"] = DescribeLimits(report, options);
  data["device"] = {{"name", device.name},
                    {"memory_bytes", device.memory_bytes},
                    {"bandwidth_bytes_per_s", device.bandwidth_bytes_per_s},
                    {"peak_flops_per_s", PeakFlopsPerSecond(device)},
                    {"matrix_flops_per_s", std::max(device.f16_flops_per_s, device.bf16_flops_per_s)}};
  data["summary"] = nlohmann::json::array();
  for (const auto& [label, text] : Summarize(report)) data["summary"].push_back(nlohmann::json::array({label, text}));
  data["remedies"] = RemediesAsJson(report);
  data["memory"] = MemoryAsJson(report);
  data["first_lines"] = FirstLinesAsJson(report);
  data["frames"] = rows.frames();
  const std::string text =
      DumpWithRows(data, report, [&](InstructionRef each, nlohmann::json& row) { rows.Extend(each, row); });
  // Only a `<` can end the script element that holds the data.
  return absl::StrReplaceAll(ToAbsl(kReportPage), {{"{{data}}", absl::StrReplaceAll(text, {{"<", "\\u003c"}})}});
}

}  // namespace hlofuse::cli
