#include "hlofuse/emitters/launch/program.h"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "nlohmann/json.hpp"

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::launch {
namespace {

using Json = nlohmann::json;

constexpr int64_t kFirstFormat = 1;
// A launcher that knows only the first would pass no dynamic shared memory, so it must refuse such a manifest.
constexpr int64_t kFormatWithDynamicMemory = 2;
constexpr size_t kLongestQuotedValue = 40;
constexpr std::string_view kStepKinds[] = {"launch", "copy", "external"};  // By Step::Kind.

template <typename T, typename Type>
concept MaybeConst = std::same_as<const T, const Type>;

// The one list of each record's fields, for reading and for writing.
void VisitFields(MaybeConst<InPlace> auto& pair, auto visit) {
  visit("result", pair.result);
  visit("input", pair.input);
}

void VisitFields(MaybeConst<KernelEntry> auto& kernel, auto visit) {
  visit("instruction", kernel.instruction);
  visit("symbol", kernel.symbol);
  visit("file", kernel.file);
  visit("emitter", kernel.emitter);
  visit("blocks", kernel.blocks);
  visit("threads", kernel.threads);
  visit("shared_memory_bytes", kernel.shared_memory_bytes);
  visit("dynamic_shared_memory_bytes", kernel.dynamic_shared_memory_bytes);
  visit("scratch_bytes", kernel.scratch_bytes);
  visit("input_count", kernel.input_count);
  visit("result_count", kernel.result_count);
  visit("in_place", kernel.in_place);
  visit("bytes", kernel.bytes);
  visit("time_us", kernel.time_us);
}

void VisitFields(MaybeConst<BufferEntry> auto& buffer, auto visit) {
  visit("bytes", buffer.bytes);
  visit("constant", buffer.constant);
  visit("constant_bytes", buffer.constant_bytes);
}

void VisitFields(MaybeConst<ArrayLayout> auto& layout, auto visit) {
  visit("type", layout.type);
  visit("dimensions", layout.dimensions);
  visit("minor_to_major", layout.minor_to_major);
  visit("stored_bits", layout.stored_bits);
}

void VisitFields(MaybeConst<ArrayEntry> auto& array, auto visit) {
  visit("buffer", array.buffer);
  visit("layout", array.layout);
}

void VisitFields(MaybeConst<Step> auto& step, auto visit) {
  visit("kind", step.kind);
  visit("instruction", step.instruction);
  visit("opcode", step.opcode);
  visit("kernel", step.kernel);
  visit("inputs", step.inputs);
  visit("results", step.results);
}

void VisitFields(MaybeConst<Manifest> auto& manifest, auto visit) {
  visit("module", manifest.module);
  visit("device", manifest.device);
  visit("architecture", manifest.architecture);
  visit("kernels", manifest.kernels);
  visit("buffers", manifest.buffers);
  visit("arguments", manifest.arguments);
  visit("results", manifest.results);
  visit("steps", manifest.steps);
}

template <typename T>
concept Record = requires(T& record) { VisitFields(record, [](const char*, auto&) {}); };

template <typename T>
Json JsonOf(const T& value) {
  if constexpr (Record<T>) {
    Json object = Json::object();
    VisitFields(value, [&](const char* key, const auto& field) {
      if (Json json = JsonOf(field); !json.is_null()) object[key] = std::move(json);
    });
    return object;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? JsonOf(*value) : Json();
  } else if constexpr (requires(T list) { list.emplace_back(); }) {
    Json list = Json::array();
    for (const auto& each : value) list.push_back(JsonOf(each));
    return list;
  } else if constexpr (std::same_as<T, ElementType>) {
    return Name(value);
  } else if constexpr (std::same_as<T, Step::Kind>) {
    return kStepKinds[static_cast<size_t>(value)];
  } else {
    return value;
  }
}

// Keeps the first mistake, with the path to its field. The JSON library would name no field, and cast any number.
class FieldReader {
 public:
  const absl::Status& status() const { return status_; }

  template <typename T>
  void ReadField(const Json& object, const char* key, T& field) {
    const size_t outer = path_.size();
    path_ += Concat(outer == 0 ? "" : ".", key);
    if (const auto found = object.find(key); found != object.end()) {
      Read(*found, field);
    } else if (!requires { field.has_value(); }) {
      status_.Update(InvalidInput("'", path_, "' is missing"));
    }
    path_.resize(outer);
  }

  void Read(const Json& json, Record auto& record) {
    if (!json.is_object()) return Refuse(json, "an object");
    VisitFields(record, [&](const char* key, auto& field) { ReadField(json, key, field); });
  }

 private:
  template <typename T>
  void Read(const Json& json, std::vector<T>& list) {
    if (!json.is_array()) return Refuse(json, "an array");
    const size_t outer = path_.size();
    for (size_t at = 0; at < json.size() && status_.ok(); ++at) {
      path_ += Concat("[", at, "]");
      Read(json[at], list.emplace_back());
      path_.resize(outer);
    }
  }

  template <typename T>
  void Read(const Json& json, std::optional<T>& value) {
    Read(json, value.emplace());
  }

  template <std::integral Integer>
  void Read(const Json& json, Integer& number) {
    constexpr int kBits = std::min(std::numeric_limits<Integer>::digits, 63);
    const double value = json.is_number() ? json.get<double>() : -1;
    if (value < 0 || value >= std::ldexp(1.0, kBits) || value != std::floor(value))
      return Refuse(json, Concat("a whole number below 2^", kBits));
    json.get_to(number);
  }

  void Read(const Json& json, double& number) {
    if (!json.is_number() || json.get<double>() < 0) return Refuse(json, "a number that is not negative");
    json.get_to(number);
  }

  void Read(const Json& json, std::string& text) {
    if (!json.is_string()) return Refuse(json, "a string");
    json.get_to(text);
  }

  void Read(const Json& json, ElementType& type) {
    const std::optional<ElementType> named =
        json.is_string() ? ElementTypeNamed(json.get<std::string>()) : std::nullopt;
    if (!named) return Refuse(json, "an element type, such as \"f32\"");
    type = *named;
  }

  void Read(const Json& json, Step::Kind& kind) {
    const auto* found = std::ranges::find(kStepKinds, json.is_string() ? json.get<std::string>() : "");
    if (found == std::end(kStepKinds)) return Refuse(json, R"("launch", "copy" or "external")");
    kind = static_cast<Step::Kind>(found - kStepKinds);
  }

  void Refuse(const Json& json, std::string_view wanted) {
    const std::string found = json.is_structured()
                                  ? Concat("an ", json.type_name())
                                  : json.dump(-1, ' ', /*ensure_ascii=*/true).substr(0, kLongestQuotedValue);
    status_.Update(InvalidInput("'", path_, "' is ", found, ", and must be ", wanted));
  }

  std::string path_;
  absl::Status status_;
};

bool IsInFolder(const std::string& file) { return file.find('/') == std::string::npos; }

// These give what is wrong with an entry, or nothing.
std::string_view FaultOf(const Manifest& manifest, const ArrayEntry& array) {
  if (!array.layout.is_valid()) return "has a layout that no array can have";
  if (array.buffer >= manifest.buffers.size()) return "names a buffer that does not exist";
  return array.layout.byte_size() <= manifest.buffers[array.buffer].bytes ? "" : "does not fit its buffer";
}

std::string_view FaultOf(const Manifest& /*manifest*/, const KernelEntry& kernel) {
  const auto is_count = [](int64_t count) { return count > 0 && count <= std::numeric_limits<int32_t>::max(); };
  if (!is_count(kernel.blocks) || !is_count(kernel.threads)) return "has 'blocks' or 'threads' out of range";
  if (!is_count(kernel.dynamic_shared_memory_bytes.value_or(1)))
    return "has 'dynamic_shared_memory_bytes' out of range";
  return IsInFolder(kernel.file) ? "" : "names a file in another folder";
}

std::string_view FaultOf(const Manifest& /*manifest*/, const BufferEntry& buffer) {
  if (buffer.constant_bytes.value_or(0) > buffer.bytes) return "is smaller than its constant";
  return IsInFolder(buffer.constant) ? "" : "names a file in another folder";
}

std::string_view FaultOf(const Manifest& manifest, const Step& step) {
  const auto exists = [&](size_t buffer) { return buffer < manifest.buffers.size(); };
  if (!std::ranges::all_of(step.inputs, exists) || !std::ranges::all_of(step.results, exists))
    return "names a buffer that does not exist";
  if (step.kind == Step::Kind::kExternal) return "";
  if (step.kind == Step::Kind::kCopy)
    return step.inputs.size() == 1 && step.results.size() == 1 ? "" : "must copy one input to one result";
  if (step.kernel >= manifest.kernels.size()) return "names a kernel that does not exist";
  const KernelEntry& kernel = manifest.kernels[step.kernel];
  return step.inputs.size() == kernel.input_count && step.results.size() == kernel.result_count
             ? ""
             : "has other numbers of inputs and results than its kernel";
}

}  // namespace

std::string ToJson(const Manifest& manifest) {
  Json json = JsonOf(manifest);
  const auto is_dynamic = [](const KernelEntry& each) { return each.dynamic_shared_memory_bytes.has_value(); };
  json["format"] = std::ranges::any_of(manifest.kernels, is_dynamic) ? kFormatWithDynamicMemory : kFirstFormat;
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

absl::StatusOr<Manifest> ParseManifest(std::string_view text) {
  Json json;
  try {
    json = Json::parse(text);
  } catch (const Json::exception& error) {
    return InvalidInput(error.what());
  }
  if (!json.is_object()) return InvalidInput("it is not a JSON object");
  FieldReader reader;
  int64_t format = kFirstFormat;
  reader.ReadField(json, "format", format);
  if (format < kFirstFormat || format > kFormatWithDynamicMemory)
    return InvalidInput("its format is ", format, ", and this release reads ", kFirstFormat, " and ",
                        kFormatWithDynamicMemory);
  Manifest manifest;
  reader.Read(json, manifest);
  absl::Status status = reader.status();
  const auto check = [&](const char* key, const auto& entries) {
    for (size_t at = 0; at < entries.size() && status.ok(); ++at) {
      if (const std::string_view fault = FaultOf(manifest, entries[at]); !fault.empty())
        status = InvalidInput("'", key, "[", at, "]' ", fault);
    }
  };
  check("kernels", manifest.kernels);
  check("buffers", manifest.buffers);
  check("arguments", manifest.arguments);
  check("results", manifest.results);
  check("steps", manifest.steps);
  if (!status.ok()) return status;
  return manifest;
}

absl::Status CheckConstants(const Program& program) {
  for (const BufferEntry& each : program.manifest.buffers) {
    if (each.constant.empty()) continue;
    const std::string name = Concat("the constant '", absl::CEscape(each.constant), "'");
    const auto file = program.files.find(each.constant);
    if (file == program.files.end()) return InvalidInput(name, " is missing");
    const int64_t bytes = std::ssize(file->second);
    const bool fills_buffer = bytes <= each.bytes && bytes > each.bytes - kBufferAlignment;
    if (!fills_buffer || bytes != each.constant_bytes.value_or(bytes))
      return InvalidInput(name, " has ", bytes, " bytes, and the manifest gives it ",
                          each.constant_bytes.value_or(each.bytes));
  }
  return absl::OkStatus();
}

}  // namespace hlofuse::launch
