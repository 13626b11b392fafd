#include "hlofuse/hlo/config_text.h"

#include <algorithm>
#include <charconv>

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {
namespace {

// Older dumps hold the JSON in a string, with its quotes escaped.
constexpr std::string_view kPunctuation = "\\\"': =\t\n";

// The text after the first `key` that stands as a whole word, from its value on; empty if there is none.
std::string_view After(std::string_view key, std::string_view text) {
  for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const size_t end = at + key.size();
    if (at == 0 || end == text.size() || Scanner::IsWordCharacter(text[at - 1]) || Scanner::IsWordCharacter(text[end]))
      continue;
    return text.substr(std::min(text.find_first_not_of(kPunctuation, end), text.size()));
  }
  return {};
}

std::string_view FirstToken(std::string_view text) { return text.substr(0, text.find_first_of("\\\",} ")); }

bool HasAttributeText(const Instruction& instruction, std::string_view text) {
  return std::ranges::count(instruction.attributes(), text, &Attribute::text) > 0;
}

bool IsCustomFusion(const Instruction& instruction) {
  return instruction.opcode() == Opcode::kFusion && instruction.fusion_kind() == FusionKind::kCustom;
}

}  // namespace

std::string_view ConfigValue(const Instruction& instruction, std::string_view key) {
  return FirstToken(After(key, instruction.attributes().Text(AttributeKey::kBackendConfig)));
}

std::string_view ConfigList(const Instruction& instruction, std::string_view key) {
  const std::string_view list = After(key, instruction.attributes().Text(AttributeKey::kBackendConfig));
  return list.starts_with('[') ? list.substr(1, list.find(']') - 1) : std::string_view();
}

std::string_view OtherAttribute(const Instruction& instruction, std::string_view name) {
  for (const Attribute& each : instruction.attributes()) {
    if (each.key() == AttributeKey::kOther && each.name() == name) return each.value_text();
  }
  return {};
}

std::vector<int64_t> NumbersIn(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  std::vector<int64_t> numbers;
  for (size_t at = text.find_first_of(kDigits); at != std::string_view::npos;
       at = text.find_first_of(kDigits, text.find_first_not_of(kDigits, at))) {
    std::from_chars(text.data() + at, text.data() + text.size(), numbers.emplace_back());
  }
  return numbers;
}

std::string_view CustomCallTarget(const Instruction& instruction) {
  const std::string_view target = instruction.attributes().Text(AttributeKey::kCustomCallTarget);
  return target.size() > 2 ? target.substr(1, target.size() - 2) : std::string_view();
}

bool IsAnnotation(const Instruction& instruction) {
  constexpr std::string_view kTargets[] = {"Sharding", "SPMDFullToShardShape", "SPMDShardToFullShape",
                                           "LayoutConstraint", "annotate_device_placement"};
  const std::string_view target = CustomCallTarget(instruction);
  return target.starts_with("xla.sdy.") || std::ranges::count(kTargets, target) > 0;
}

std::optional<int64_t> KnownTripCount(const Instruction& instruction) {
  const std::string_view field = After("known_trip_count", instruction.attributes().Text(AttributeKey::kBackendConfig));
  if (field.empty()) return std::nullopt;
  const std::string_view number = After("n", field.substr(0, field.find('}')));
  int64_t count = 0;  // A zero is left out of the JSON.
  std::from_chars(number.data(), number.data() + number.size(), count);
  return std::max<int64_t>(count, 0);
}

std::string_view FusionBackendKind(const Instruction& instruction) {
  return FirstToken(
      After("kind", After("fusion_backend_config", instruction.attributes().Text(AttributeKey::kBackendConfig))));
}

std::string FusionConfigFor(std::string_view backend_kind) {
  return Concat(R"(backend_config={"fusion_backend_config":{"kind":")", backend_kind, R"("}})");
}

bool IsHostCall(const Instruction& instruction) {
  const Attributes attributes = instruction.attributes();
  return FirstToken(After("_xla_compute_type", attributes.Text(AttributeKey::kFrontendAttributes))) == "host" ||
         FirstToken(After("device_type", attributes.Text(AttributeKey::kBackendConfig))) == "DEVICE_TYPE_HOST";
}

bool RunsOnOwnStream(const Instruction& instruction) {
  const std::string_view config = instruction.attributes().Text(AttributeKey::kBackendConfig);
  const std::string_view queue = FirstToken(After("operation_queue_id", config));
  const std::string_view awaited = After("wait_on_operation_queues", config);
  return (!queue.empty() && queue != "0") || (!awaited.empty() && !awaited.starts_with("[]")) ||
         !After("_xla_stream_annotation", instruction.attributes().Text(AttributeKey::kFrontendAttributes)).empty();
}

bool IsInlineableCall(const Instruction& call) {
  const std::string_view frontend = call.attributes().Text(AttributeKey::kFrontendAttributes);
  const std::string_view inlineable = FirstToken(After("inlineable", frontend));
  return call.attributes().Find(AttributeKey::kBackendConfig) == nullptr &&
         (inlineable.empty() || inlineable == "true") && After("_xla_stream_annotation", frontend).empty() &&
         !IsHostCall(call);
}

bool IsManualComputationCall(const Module& module, const Instruction& call) {
  const std::string_view callee = module[call.to_apply()].name;
  const auto holds = [](std::string_view text, std::string_view part) { return text.find(part) != text.npos; };
  return holds(callee, "xla.sdy.manual_computation_body") ||
         (holds(callee, "shmap_body") &&
          holds(module.header().attributes.Text(AttributeKey::kFrontendAttributes), "xla.sdy."));
}

bool IsPlainFusion(const Instruction& instruction) {
  return instruction.opcode() == Opcode::kFusion &&
         (instruction.fusion_kind() == FusionKind::kLoop || instruction.fusion_kind() == FusionKind::kInput) &&
         FusionBackendKind(instruction).empty() &&
         instruction.attributes().Find(AttributeKey::kOutputToOperandAliasing) == nullptr;
}

bool IsNativeFusion(const Instruction& instruction) {
  return IsCustomFusion(instruction) && FusionBackendKind(instruction).starts_with(kNativeKindPrefix);
}

bool IsForeignFusion(const Instruction& instruction) {
  return IsCustomFusion(instruction) && !IsNativeFusion(instruction);
}

bool ComparesInTotalOrder(const Instruction& compare) { return HasAttributeText(compare, "type=TOTALORDER"); }

bool HasUniqueIndices(const Instruction& scatter) { return HasAttributeText(scatter, "unique_indices=true"); }

}  // namespace hlofuse
