// `hlofuse analyze`: lists the kernels, costliest first.
#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"

#include "cli/files.h"
#include "cli/input.h"
#include "hlofuse/fusion/kernels.h"
#include "hlofuse/fusion/memory.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {
namespace {

double TotalUs(const Kernel& kernel) { return kernel.runs * kernel.cost.time_us(); }
double TotalBytes(const Kernel& kernel) { return kernel.runs * kernel.cost.bytes(); }

struct Analysis {
  Analysis(const Input& source, Stage found, size_t top)
      : input(source),
        stage(found),
        list(ListKernels(source.module, source.target)),
        peak_memory_bytes(EstimatePeakMemoryBytes(source.module)) {
    std::ranges::sort(list.kernels, {}, [](const Kernel& each) { return std::pair(-TotalUs(each), each.instruction); });
    shown = std::span(list.kernels).first(top == 0 ? list.kernels.size() : std::min(top, list.kernels.size()));
    for (const Kernel& each : list.kernels) {
      launches += each.runs;
      bytes += TotalBytes(each);
      time_us += TotalUs(each);
    }
  }

  const Input& input;
  Stage stage;
  KernelList list;
  double peak_memory_bytes;
  std::span<const Kernel> shown;
  double launches = 0;
  double bytes = 0;
  double time_us = 0;
};

std::string HumanBytes(double bytes) {
  constexpr const char* kUnits[] = {"B", "kB", "MB", "GB", "TB", "PB"};
  size_t unit = 0;
  for (; bytes >= 999.95 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1000;
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : 1, bytes, kUnits[unit]);
}

std::string KernelTable(const Module& module, std::span<const Kernel> kernels) {
  std::string out = absl::StrFormat("\n%12s %10s %6s  %-15s  %s\n", "est. us", "bytes", "runs", "emitter", "kernel");
  for (const Kernel& each : kernels) {
    absl::StrAppendFormat(&out, "%12.1f %10s %6.0f  %-15s  %s%s\n", TotalUs(each), HumanBytes(TotalBytes(each)),
                          each.runs, ToAbsl(Name(each.emitter)), ToAbsl(module[each.instruction].name()),
                          each.plan ? "" : " *");
  }
  if (std::ranges::any_of(kernels, [](const Kernel& each) { return !each.plan; })) {
    out += "\n* Outside the cost model: priced as one pass over its operands and results.\n";
  }
  return out;
}

std::string AsText(const Analysis& analysis) {
  const Module& module = analysis.input.module;
  const size_t kernels = analysis.list.kernels.size();
  std::string out = Concat("Module   ", module.header().name, " (", Name(analysis.stage), ", ",
                           analysis.stage == Stage::kOptimized ? "taken as it stands" : "fused by hlofuse", ")\n");
  out += Concat("Device   ", analysis.input.target.device().name, "\n");
  out += absl::StrFormat("Kernels  %d, launched %.0f times, moving %s in an estimated %.1f us\n", kernels,
                         analysis.launches, HumanBytes(analysis.bytes), analysis.time_us);
  out += Concat("Others   ", analysis.list.library_calls.size(),
                " library calls and collectives, which have no estimate\n");
  out += Concat("Memory   an estimated peak of ", HumanBytes(analysis.peak_memory_bytes), "\n");
  if (kernels > 0) out += KernelTable(module, analysis.shown);
  if (analysis.shown.size() < kernels)
    out += Concat("\n", kernels - analysis.shown.size(), " more kernels are not shown.\n");
  return out;
}

std::string AsJson(const Analysis& analysis) {
  const Module& module = analysis.input.module;
  nlohmann::json kernels = nlohmann::json::array();
  for (const Kernel& each : analysis.shown) {
    kernels.push_back({{"name", module[each.instruction].name()},
                       {"emitter", Name(each.emitter)},
                       {"runs", each.runs},
                       {"bytes", each.cost.bytes()},
                       {"time_us", each.cost.time_us()},
                       {"modelled", each.plan.has_value()}});
  }
  const nlohmann::json totals = {{"kernels", analysis.list.kernels.size()},
                                 {"launches", analysis.launches},
                                 {"bytes", analysis.bytes},
                                 {"time_us", analysis.time_us},
                                 {"library_calls", analysis.list.library_calls.size()},
                                 {"peak_memory_bytes", analysis.peak_memory_bytes}};
  const nlohmann::json report = {{"module", module.header().name},
                                 {"stage", Name(analysis.stage)},
                                 {"device", analysis.input.target.device().id},
                                 {"totals", totals},
                                 {"kernels", std::move(kernels)}};
  return report.dump(2) + "\n";
}

}  // namespace

absl::Status RunAnalyze(const Options& options) {
  absl::StatusOr<Input> input = LoadInput(options);
  if (!input.ok()) return input.status();
  const Stage stage = StageOf(*input, options);
  if (stage != Stage::kOptimized) {
    if (absl::Status status = FuseInput(*input, stage, options); !status.ok()) return status;
  }
  const Analysis analysis(*input, stage, options.top);
  return WriteFile(options.output, options.format == Format::kJson ? AsJson(analysis) : AsText(analysis));
}

}  // namespace hlofuse::cli
