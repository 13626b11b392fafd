// `hlofuse fuse`: writes the module with its fusions.
#include <chrono>
#include <utility>

#include "nlohmann/json.hpp"

#include "cli/files.h"
#include "cli/input.h"
#include "cli/outlining.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/printer.h"

namespace hlofuse::cli {
namespace {

class Stopwatch {
 public:
  // Since the last lap.
  double LapMs() {
    const auto start = std::exchange(last_, std::chrono::steady_clock::now());
    return std::chrono::duration<double, std::milli>(last_ - start).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace

absl::Status RunFuse(const Options& options) {
  Stopwatch stopwatch;
  absl::StatusOr<Input> input = LoadInput(options);
  if (!input.ok()) return input.status();
  const size_t instructions = input->module.instruction_count();
  const double parse_ms = stopwatch.LapMs();

  const Stage stage = StageOf(*input, options);
  if (options.keep_calls && stage != Stage::kUnoptimized) {  // Preparation inlines by itself.
    if (absl::Status status = InlineCalls(input->module); !status.ok()) return status;
  }
  if (absl::Status status = FuseInput(*input, stage, options); !status.ok()) return status;
  if (options.keep_calls) OutlineAndSayWhyNot(input->module);
  if (options.strip_debug_info) StripDebugInfo(input->module);
  const double fusion_ms = stopwatch.LapMs();

  return WriteFile(options.output, [&](Sink sink) {
    Print(input->module, sink);
    if (options.stats.empty()) return absl::OkStatus();
    const nlohmann::ordered_json stats = {{"device", input->target.device().id},
                                          {"stage", Name(stage)},
                                          {"instructions", instructions},
                                          {"parse_ms", parse_ms},
                                          {"fusion_ms", fusion_ms},
                                          {"print_ms", stopwatch.LapMs()}};
    return WriteFile(options.stats, stats.dump(2) + "\n");
  });
}

}  // namespace hlofuse::cli
