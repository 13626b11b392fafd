#include "hlofuse/emitters/launch/program.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "nlohmann/json.hpp"

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {

void to_json(nlohmann::json& json, ElementType type) { json = Name(type); }
void from_json(const nlohmann::json& json, ElementType& type) {
  type = ElementTypeNamed(json.get<std::string>()).value_or(ElementType::kTuple);
}

namespace launch {

NLOHMANN_JSON_SERIALIZE_ENUM(Step::Kind, {{Step::Kind::kExternal, "external"},
                                          {Step::Kind::kLaunch, "launch"},
                                          {Step::Kind::kCopy, "copy"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InPlace, result, input)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelEntry, instruction, symbol, file, emitter, blocks, threads,
                                   shared_memory_bytes, scratch_bytes, input_count, result_count, in_place, bytes,
                                   time_us)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BufferEntry, bytes, constant)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ArrayLayout, type, dimensions, minor_to_major, stored_bits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ArrayEntry, buffer, layout)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Step, kind, instruction, opcode, kernel, inputs, results)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, module, device, architecture, kernels, buffers, arguments, results, steps)

namespace {

constexpr int kManifestFormat = 1;

// The JSON library casts a number to a field's type, whether or not it fits. No field is negative.
struct NumberCheck {
  bool all_fit = true;
  double limit = 0;

  bool operator()(int /*depth*/, nlohmann::json::parse_event_t event, const nlohmann::json& value) {
    if (event == nlohmann::json::parse_event_t::key) limit = value == "stored_bits" ? 0x1p31 : 0x1p63;
    if (value.is_number()) all_fit &= value >= 0 && value < limit;
    return true;
  }
};

bool IsInFolder(const std::string& file) { return file.find('/') == std::string::npos; }

bool IsSound(const Manifest& manifest, const ArrayEntry& array) {
  return array.layout.is_valid() && array.buffer < manifest.buffers.size() &&
         array.layout.byte_size() <= manifest.buffers[array.buffer].bytes;
}

bool IsSound(const Manifest& /*manifest*/, const KernelEntry& kernel) {
  const auto is_count = [](int64_t count) { return count > 0 && count <= std::numeric_limits<int32_t>::max(); };
  return is_count(kernel.blocks) && is_count(kernel.threads);
}

bool IsSound(const Manifest& manifest, const Step& step) {
  const auto exists = [&](size_t buffer) { return buffer < manifest.buffers.size(); };
  if (!std::ranges::all_of(step.inputs, exists) || !std::ranges::all_of(step.results, exists)) return false;
  if (step.kind == Step::Kind::kCopy) return step.inputs.size() == 1 && step.results.size() == 1;
  return step.kind == Step::Kind::kExternal ||
         (step.kernel < manifest.kernels.size() && step.inputs.size() == manifest.kernels[step.kernel].input_count &&
          step.results.size() == manifest.kernels[step.kernel].result_count);
}

}  // namespace

std::string ToJson(const Manifest& manifest) {
  nlohmann::json json = manifest;
  json["format"] = kManifestFormat;
  return json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

absl::StatusOr<Manifest> ParseManifest(std::string_view text) {
  Manifest manifest;
  try {
    NumberCheck numbers;
    const nlohmann::json json = nlohmann::json::parse(text, std::ref(numbers));
    if (!numbers.all_fit) return InvalidInput("a number is out of range");
    if (const auto format = json.at("format").get<int64_t>(); format != kManifestFormat)
      return InvalidInput("its format is ", format, ", and this release reads ", kManifestFormat);
    json.get_to(manifest);
  } catch (const nlohmann::json::exception& error) {
    return InvalidInput(error.what());
  }
  const auto is_sound = [&](const auto& each) { return IsSound(manifest, each); };
  if (!std::ranges::all_of(manifest.kernels, is_sound)) return InvalidInput("the size of a launch is out of range");
  if (!std::ranges::all_of(manifest.arguments, is_sound) || !std::ranges::all_of(manifest.results, is_sound))
    return InvalidInput("an argument or a result does not fit its buffer");
  if (!std::ranges::all_of(manifest.steps, is_sound))
    return InvalidInput("a step does not fit its kernel or its buffers");
  if (!std::ranges::all_of(manifest.kernels, IsInFolder, &KernelEntry::file) ||
      !std::ranges::all_of(manifest.buffers, IsInFolder, &BufferEntry::constant)) {
    return InvalidInput("it names a file in another folder");
  }
  return manifest;
}

}  // namespace launch
}  // namespace hlofuse
