#include "cli/input.h"

#include <utility>

#include "cli/device_choice.h"
#include "cli/files.h"
#include "hlofuse/hlo/parser.h"

namespace hlofuse::cli {

absl::StatusOr<Input> LoadInput(const Options& options) {
  absl::StatusOr<Device> device = ChooseDevice(options);
  if (!device.ok()) return device.status();
  if (absl::Status status = CheckCanPlanFor(*device); !status.ok()) return status;
  absl::StatusOr<std::string> text = ReadFile(options.input);
  if (!text.ok()) return text.status();
  absl::StatusOr<Module> module = Parse(*std::move(text), options.input == "-" ? "<stdin>" : options.input);
  // Only these messages bring their own file name and line.
  if (!module.ok()) return absl::DataLossError(module.status().message());
  return Input{*std::move(module), Target(*std::move(device), options.emitters)};
}

Stage StageOf(const Input& input, const Options& options) {
  return options.stage ? *options.stage : DetectStage(input.module, input.target);
}

absl::Status FuseInput(Input& input, Stage stage, const Options& options) {
  if (stage == Stage::kUnoptimized) {
    if (absl::Status status = Prepare(input.module, input.target); !status.ok()) return status;
  }
  absl::StatusOr<Module> fused = Fuse(std::move(input.module), input.target, options.planning);
  if (!fused.ok()) return fused.status();
  input.module = *std::move(fused);
  return absl::OkStatus();
}

}  // namespace hlofuse::cli
