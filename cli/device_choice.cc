#include "cli/device_choice.h"

#include <cstdio>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>

#include "cli/files.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

// Lookup ignores punctuation, and would take the file `./h200` for a name. One driver's name does hold a slash.
bool IsWrittenAsPath(const std::string& text) {
  const bool has_folder = text.find('/') != std::string::npos && text.find(' ') == std::string::npos;
  return has_folder || text.ends_with(".txtpb") || text.ends_with(".pbtxt");
}

absl::StatusOr<Device> DeviceNamedBy(const std::string& argument) {
  if (argument == "auto") {
    absl::StatusOr<DetectedDevice> detected = DetectDevice();
    if (!detected.ok()) return detected.status();
    if (!detected->warning.empty()) std::fprintf(stderr, "hlofuse: warning: %s\n", detected->warning.c_str());
    return std::move(detected->device);
  }
  if (!IsWrittenAsPath(argument)) {
    absl::StatusOr<Device> device = FindDevice(argument);
    std::error_code ignored;
    if (device.ok() || !std::filesystem::is_regular_file(argument, ignored)) return device;
  }
  absl::StatusOr<std::string> text = ReadFile(argument);
  if (!text.ok()) return text.status();
  absl::StatusOr<Device> device = ParseTargetConfig(*std::move(text), Printable(argument));
  // These messages bring their own file name and line.
  return device.ok() ? device : absl::DataLossError(device.status().message());
}

}  // namespace

absl::StatusOr<Device> ChooseDevice(const Options& options) {
  absl::StatusOr<Device> device = DeviceNamedBy(options.device);
  if (!device.ok()) return device;
  for (const std::string& each : options.device_figures) {
    if (absl::Status status = OverrideFigure(*device, each); !status.ok()) return status;
  }
  return device;
}

}  // namespace hlofuse::cli
