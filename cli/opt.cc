// `hlofuse opt`: parses, verifies, runs the named passes, and prints.
#include <algorithm>
#include <utility>

#include "cli/files.h"
#include "cli/input.h"
#include "cli/outlining.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/printer.h"

namespace hlofuse::cli {
namespace {

template <void (*kRewrite)(Module&)>
absl::Status Rewrite(Input& input, const Options&) {
  kRewrite(input.module);
  return absl::OkStatus();
}

struct Pass {
  std::string_view name;
  absl::Status (*run)(Input&, const Options&);
};

constexpr Pass kPasses[] = {
    {"cse", Rewrite<EliminateCommonSubexpressions>},
    {"dce", Rewrite<EliminateDeadCode>},
    {"defuse", [](Input& input, const Options&) { return Defuse(input.module); }},
    {"fuse", [](Input& input, const Options& options) { return FuseInput(input, StageOf(input, options), options); }},
    {"inline-calls", [](Input& input, const Options&) { return InlineCalls(input.module); }},
    {"normalize-layouts", Rewrite<NormalizeLayouts>},
    {"outline-calls", Rewrite<OutlineAndSayWhyNot>},
    {"prepare", [](Input& input, const Options&) { return Prepare(input.module, input.target); }},
    {"split-concatenates", Rewrite<SplitWideConcatenates>},
    {"strip-debug-info", Rewrite<StripDebugInfo>},
};

}  // namespace

std::vector<std::string> PassNames() {
  std::vector<std::string> names;
  for (const Pass& each : kPasses) names.emplace_back(each.name);
  return names;
}

absl::Status RunOpt(const Options& options) {
  absl::StatusOr<Input> input = LoadInput(options);
  if (!input.ok()) return input.status();
  for (const std::string& name : options.passes) {
    if (absl::Status status = std::ranges::find(kPasses, name, &Pass::name)->run(*input, options); !status.ok())
      return status;
  }
  return WriteFile(options.output, [&](Sink sink) {
    Print(input->module, sink);
    return absl::OkStatus();
  });
}

}  // namespace hlofuse::cli
