// `hlofuse opt`: parses, verifies, runs the named passes, and prints.
#include <algorithm>
#include <utility>

#include "cli/files.h"
#include "cli/input.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/printer.h"

namespace hlofuse::cli {
namespace {

template <void (*kRewrite)(Module&)>
absl::Status Rewrite(Input& input) {
  kRewrite(input.module);
  return absl::OkStatus();
}

absl::Status FuseInPlace(Input& input) {
  absl::StatusOr<Module> fused = Fuse(std::move(input.module), input.target);
  if (fused.ok()) input.module = *std::move(fused);
  return fused.status();
}

struct Pass {
  std::string_view name;
  absl::Status (*run)(Input&);
};

constexpr Pass kPasses[] = {
    {"cse", Rewrite<EliminateCommonSubexpressions>},
    {"dce", Rewrite<EliminateDeadCode>},
    {"split-concatenates", Rewrite<SplitWideConcatenates>},
    {"fuse", FuseInPlace},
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
    if (absl::Status status = std::ranges::find(kPasses, name, &Pass::name)->run(*input); !status.ok()) return status;
  }
  return WriteFile(options.output, Print(input->module));
}

}  // namespace hlofuse::cli
