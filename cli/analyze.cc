// `hlofuse analyze`: lists the kernels, costliest first.
#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "cli/files.h"
#include "cli/input.h"
#include "hlofuse/fusion/kernels.h"
#include "hlofuse/fusion/memory.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {
namespace {

std::string HumanBytes(double bytes) {
  constexpr const char* kUnits[] = {"B", "kB", "MB", "GB", "TB", "PB"};
  size_t unit = 0;
  for (; bytes >= 999.95 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1000;
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : 1, bytes, kUnits[unit]);
}

double TotalUs(const Kernel& kernel) { return kernel.runs * kernel.cost.time_us(); }

std::string Summary(const Input& input, Stage stage, const KernelList& list) {
  double launches = 0;
  double bytes = 0;
  double time_us = 0;
  for (const Kernel& each : list.kernels) {
    launches += each.runs;
    bytes += each.runs * each.cost.bytes();
    time_us += TotalUs(each);
  }
  return absl::StrFormat(
      "Module   %s (%s, %s)\nDevice   %s\nKernels  %d, launched %.0f times, moving %s in an estimated %.1f us\n"
      "Others   %d library calls and collectives, which have no estimate\nMemory   an estimated peak of %s, in this order of launches\n",
      ToAbsl(input.module.header().name), ToAbsl(Name(stage)), stage == Stage::kOptimized ? "taken as it stands" : "fused by hlofuse",
      input.target.device().name, list.kernels.size(), launches, HumanBytes(bytes), time_us, list.library_calls.size(), HumanBytes(EstimatePeakMemoryBytes(input.module)));
}

std::string Table(const Module& module, std::span<const Kernel> kernels) {
  std::string out = absl::StrFormat("\n%12s %10s %6s  %-15s  %s\n", "est. us", "bytes", "runs", "emitter", "kernel");
  for (const Kernel& each : kernels) {
    absl::StrAppendFormat(&out, "%12.1f %10s %6.0f  %-15s  %s%s\n", TotalUs(each), HumanBytes(each.runs * each.cost.bytes()),
                          each.runs, ToAbsl(Name(each.emitter)), ToAbsl(module[each.instruction].name()), each.plan ? "" : " *");
  }
  if (std::ranges::any_of(kernels, [](const Kernel& each) { return !each.plan; })) {
    out += "\n* Outside the cost model: priced as one pass over its operands and results.\n";
  }
  return out;
}

}  // namespace

absl::Status RunAnalyze(const Options& options) {
  absl::StatusOr<Input> input = LoadInput(options);
  if (!input.ok()) return input.status();
  const Stage stage = StageOf(*input, options);
  if (stage != Stage::kOptimized) {
    if (absl::Status status = FuseInput(*input, stage, options); !status.ok()) return status;
  }
  KernelList list = ListKernels(input->module, input->target);
  std::ranges::stable_sort(list.kernels, std::greater(), TotalUs);
  const size_t shown = options.top == 0 ? list.kernels.size() : std::min(options.top, list.kernels.size());
  std::string report = Summary(*input, stage, list);
  if (shown > 0) report += Table(input->module, std::span(list.kernels).first(shown));
  if (shown < list.kernels.size()) report += Concat("\n", list.kernels.size() - shown, " more kernels are not shown.\n");
  return WriteFile(options.output, report);
}

}  // namespace hlofuse::cli
