#include <string>

#include "absl/strings/match.h"

#include "hlofuse/fusion/device.h"
#include "hlofuse/hlo/aliasing.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/parser.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/source_map.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/tiled_bitcast.h"
#include "tests/fuzz/targets.h"

namespace hlofuse {
namespace {

constexpr const char* kSourceName = "fuzzed";

absl::Status CheckHasALine(const absl::Status& error) {
  if (absl::StartsWith(error.message(), Concat(kSourceName, ":")) && absl::StrContains(error.message(), ": error: "))
    return absl::OkStatus();
  return absl::InternalError(Concat("an error has no line: ", error.message()));
}

// These stay text in a module, and are parsed only on demand.
void ReadAttributeText(const Module& module) {
  SourceMap sources(module);
  for (const ComputationId id : module.computations()) {
    FindDonations(module, id);
    for (const Instruction& each : module[id].instructions) {
      sources.Of(each);
      sources.AnyFrame(each, [](const SourceLocation&) { return false; });
      KnownTripCount(each);
      FusionBackendKind(each);
      IsHostCall(each);
    }
  }
}

absl::Status ReadAsModule(const std::string& text) {
  const absl::StatusOr<Module> module = Parse(text, kSourceName);
  if (!module.ok()) return CheckHasALine(module.status());
  ReadAttributeText(*module);
  const std::string printed = Print(*module);
  const absl::StatusOr<Module> again = Parse(printed);
  if (!again.ok()) return absl::InternalError(Concat("a printed module does not parse: ", again.status().message()));
  return Print(*again) == printed ? absl::OkStatus() : absl::InternalError("a printed module reads back differently");
}

absl::Status ReadAsShape(const std::string& text) {
  Module module;
  const absl::StatusOr<const Shape*> shape = ParseShape(text, module, kSourceName);
  if (!shape.ok()) return CheckHasALine(shape.status());
  for (const ElementType type : {ElementType::kS4, ElementType::kBF16, ElementType::kF32, ElementType::kF64}) {
    const absl::StatusOr<const Shape*> bitcast = InferTiledBitcast(**shape, type, module);
    if (!bitcast.ok()) continue;
    if (absl::Status status = VerifyTiledBitcast(**shape, **bitcast); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status ReadAsDevice(const std::string& text) {
  constexpr size_t kLongestName = 40;  // Looking for near names is slow, and whole modules teach it nothing.
  if (text.size() <= kLongestName) FindDevice(text).IgnoreError();
  Device device;
  OverrideFigure(device, text).IgnoreError();
  const absl::StatusOr<Device> config = ParseTargetConfig(text, kSourceName);
  return config.ok() ? absl::OkStatus() : CheckHasALine(config.status());
}

}  // namespace

absl::Status FuzzParsers(const std::string& text) {
  absl::Status status = ReadAsModule(text);
  status.Update(ReadAsShape(text));
  status.Update(ReadAsDevice(text));
  return status;
}

}  // namespace hlofuse
