// Reads XLA's device description: a GpuTargetConfigProto as text. Fields that fusion does not read are passed over, so
// a file from a newer XLA loads too.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"

#include "hlofuse/fusion/device/catalogue.h"
#include "hlofuse/fusion/device/figures.h"
#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"
#include "hlofuse/hlo/text/pasted_text.h"
#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {
namespace {

constexpr std::string_view kDeviceInfo = "gpu_device_info";
constexpr int kMostMajorVersion = 99;

struct ConfigFigure {
  std::string_view field;
  Figure figure;
  bool required;  // XLA writes 0 or -1 for the others where its driver did not say.
};

constexpr ConfigFigure kConfigFigures[] = {
    {"device_memory_size", Figure::kMemory, false},
    {"memory_bandwidth", Figure::kBandwidth, false},
    {"core_count", Figure::kCores, true},
    {"fpus_per_core", Figure::kFpusPerCore, true},
    {"clock_rate_ghz", Figure::kClock, true},
    {"l2_cache_size", Figure::kL2Cache, false},
    {"threads_per_warp", Figure::kWarpSize, true},
    {"threads_per_core_limit", Figure::kThreadsPerCore, true},
    {"shared_memory_per_block", Figure::kSharedMemoryPerBlock, true},
    {"shared_memory_per_block_optin", Figure::kSharedMemoryPerBlockOptIn, false},
    {"shared_memory_per_core", Figure::kSharedMemoryPerCore, false},
};

class ConfigReader {
 public:
  explicit ConfigReader(Scanner& scanner) : scanner_(scanner) {}

  Device Read() {
    ReadFields();
    Device device;
    const Field* info = Find(kDeviceInfo);
    if (info == nullptr) {
      scanner_.Fail(0, "this is not an XLA target config: it has no gpu_device_info");
      return device;
    }
    for (const ConfigFigure& each : kConfigFigures) {
      const Field* field = FindInfo(each.field);
      if (field == nullptr) {
        if (each.required) scanner_.Fail(info->offset, Concat("gpu_device_info lacks ", each.field));
      } else if (each.required || (field->value != "0" && field->value != "-1")) {
        const absl::Status status = SetFigureFromText(device, each.figure, field->value, FigureSource::kTargetConfig);
        if (!status.ok()) scanner_.Fail(field->offset, std::string(status.message()));
      }
    }
    ReadArchitecture(device, info->offset);
    const std::string_view description = ValueOf(Find("device_description_str"));
    Identify(device, description.empty() ? ValueOf(FindInfo("name")) : description);
    SetMatrixAndLinkRates(device);
    return device;
  }

 private:
  struct Field {
    std::string_view value;  // Without its quotes; empty for a message.
    size_t offset = 0;
    size_t repeated_at = 0;
  };

  static std::string_view ValueOf(const Field* field) { return field == nullptr ? "" : field->value; }

  const Field* FindInfo(std::string_view path) { return Find(Concat(kDeviceInfo, ".", path)); }

  const Field* Find(std::string_view path) {
    const auto found = fields_.find(ToAbsl(path));
    if (found == fields_.end()) return nullptr;
    if (found->second.repeated_at != 0) scanner_.Fail(found->second.repeated_at, Concat(path, " is given twice"));
    return &found->second;
  }

  void ReadArchitecture(Device& device, size_t info_offset) {
    if (FindInfo("rocm_compute_capability") != nullptr) {
      const std::string_view name = ValueOf(FindInfo("rocm_compute_capability.gcn_arch_name"));
      device.platform = Platform::kRocm;
      device.architecture = Printable(name.substr(0, name.find(':')));
    } else if (FindInfo("oneapi_compute_capability") != nullptr) {
      device.platform = Platform::kLevelZero;
      device.architecture = Printable(ValueOf(FindInfo("oneapi_compute_capability.architecture")));
    } else if (FindInfo("cuda_compute_capability.major") != nullptr) {
      SetComputeCapability(device, Version("major", kMostMajorVersion), Version("minor", 9));
    } else {
      scanner_.Fail(info_offset, "gpu_device_info lacks a cuda, rocm or oneapi compute capability");
    }
  }

  int Version(std::string_view part, int most) {
    const Field* field = FindInfo(Concat("cuda_compute_capability.", part));
    int value = 0;  // A zero is left out of the text.
    if (field == nullptr || (absl::SimpleAtoi(ToAbsl(field->value), &value) && value >= 0 && value <= most))
      return value;
    scanner_.Fail(field->offset, Concat(part, " must be a whole number from 0 to ", most));
    return 0;
  }

  char PeekPastComments() {
    while (scanner_.Peek() == '#')
      scanner_.MoveTo(scanner_.offset() + std::min(scanner_.rest().find('\n'), scanner_.rest().size()));
    return scanner_.Peek();
  }

  // Records each field under its path, such as `gpu_device_info.core_count`.
  void ReadFields() {
    std::vector<std::string> open_messages = {""};
    while (PeekPastComments(), !scanner_.AtEnd()) {
      if (open_messages.size() > 1 && scanner_.Consume('}')) {
        open_messages.pop_back();
      } else {
        ReadField(open_messages);
      }
      if (!scanner_.Consume(',')) scanner_.Consume(';');
    }
    if (open_messages.size() > 1) scanner_.FailExpecting("'}'");
  }

  void ReadField(std::vector<std::string>& open_messages) {
    const size_t start = scanner_.NextOffset();
    const std::string_view name = scanner_.Word();
    if (name.empty()) scanner_.FailExpecting("a field of an XLA target config");
    const std::string path = Concat(open_messages.back(), name);
    const bool has_colon = scanner_.Consume(':');
    Field field{.value = {}, .offset = start};
    if (PeekPastComments() == '{') {
      scanner_.Consume('{');
      open_messages.push_back(path + ".");
      if (std::ssize(open_messages) > kMaxTextNesting)
        scanner_.Fail(start, Concat("messages are nested deeper than the limit of ", kMaxTextNesting));
    } else if (has_colon) {
      field.offset = scanner_.offset();
      field.value = ReadValue();
    } else {
      scanner_.FailExpecting("':' or '{' after a field of an XLA target config");
    }
    const auto [place, is_new] = fields_.try_emplace(path, field);
    if (!is_new) place->second.repeated_at = start;
  }

  std::string_view ReadValue() {
    const size_t start = scanner_.offset();
    if (scanner_.Current() == '"') {
      scanner_.SkipString();
      return scanner_.failed() ? "" : scanner_.Since(start + 1).substr(0, scanner_.offset() - start - 2);
    }
    if (scanner_.Current() == '[') {
      scanner_.SkipBracketed();
    } else if (scanner_.Word().empty()) {
      scanner_.FailExpecting("a value");
    } else if (scanner_.Current() == '+') {  // In an exponent.
      scanner_.Consume('+');
      scanner_.Word();
    }
    return scanner_.Since(start);
  }

  Scanner& scanner_;
  absl::flat_hash_map<std::string, Field> fields_;
};

}  // namespace

absl::StatusOr<Device> ParseTargetConfig(std::string text, std::string source_name) {
  Source source{std::move(source_name), std::move(text)};
  RemoveWrapping(source.text);
  Scanner scanner(source.text);
  Device device = ConfigReader(scanner).Read();
  if (!scanner.failed()) return device;
  if (source.text.find('\0') != std::string::npos)
    return ErrorAt(source, 0, "this file is UTF-16 or binary; a target config is a text proto in UTF-8");
  return ErrorAt(source, scanner.error_offset(), scanner.error());
}

}  // namespace hlofuse
