#include <algorithm>
#include <string>
#include <vector>

#include "hlofuse/emitters/launch/npy.h"
#include "hlofuse/emitters/launch/run.h"
#include "tests/fuzz/targets.h"

namespace hlofuse {
namespace {

constexpr size_t kMostFuzzedBytes = 1 << 12;

// Runs no kernel. An access outside a buffer is an internal error.
class BoundsChecker final : public launch::Executor {
 public:
  absl::StatusOr<Address> Allocate(size_t bytes) override {
    if (bytes > kMostFuzzedBytes) return absl::ResourceExhaustedError("out of memory");
    sizes_.push_back(bytes);
    return sizes_.size() - 1;
  }
  absl::Status Write(Address to, std::string_view bytes) override { return Check(to, bytes.size()); }
  absl::Status Read(Address from, std::span<char> bytes) override { return Check(from, bytes.size()); }
  absl::Status Copy(Address to, Address from, size_t bytes) override {
    return Check(sizes_.at(to) < sizes_.at(from) ? to : from, bytes);
  }
  absl::Status Launch(const launch::KernelEntry& kernel, const std::string&,
                      std::span<const Address> arguments) override {
    const size_t wanted = kernel.input_count + kernel.result_count + (kernel.scratch_bytes > 0 ? 1 : 0);
    return arguments.size() == wanted ? absl::OkStatus() : absl::InternalError("a launch lacks arguments");
  }

 private:
  absl::Status Check(Address buffer, size_t bytes) const {
    return bytes <= sizes_.at(buffer) ? absl::OkStatus() : absl::InternalError("an access leaves its buffer");
  }

  std::vector<size_t> sizes_;
};

absl::Status ReadAsManifest(const std::string& text) {
  const absl::StatusOr<launch::Manifest> manifest = launch::ParseManifest(text);
  if (!manifest.ok()) return absl::OkStatus();
  if (!launch::ParseManifest(launch::ToJson(*manifest)).ok())
    return absl::InternalError("a written manifest does not parse");
  launch::Program program{*manifest, {}};
  for (const launch::KernelEntry& each : manifest->kernels) program.files[each.file] = "";
  for (const launch::BufferEntry& each : manifest->buffers) {
    const auto bytes = static_cast<size_t>(each.constant_bytes.value_or(each.bytes));
    program.files[each.constant].assign(std::min(bytes, kMostFuzzedBytes), '\1');
  }
  std::vector<std::string> arguments;
  for (const launch::ArrayEntry& each : manifest->arguments) {
    const auto bytes = static_cast<size_t>(each.layout.element_count() * ByteWidth(each.layout.type));
    arguments.emplace_back(std::min(bytes, 8 * kMostFuzzedBytes), '\1');
  }
  BoundsChecker executor;
  const absl::Status status = launch::Run(program, arguments, executor).status();
  return absl::IsInternal(status) ? status : absl::OkStatus();
}

absl::Status ReadAsArray(const std::string& text) {
  for (const launch::ArrayLayout& layout : {launch::ArrayLayout{ElementType::kF32, {2, 3}, {0, 1}, 32},
                                            {ElementType::kBF16, {4}, {0}, 16},
                                            {ElementType::kS4, {3, 1, 2}, {2, 1, 0}, 4},
                                            {ElementType::kPred, {}, {}, 8}}) {
    const absl::StatusOr<std::string> elements = launch::ParseNpy(text, layout);
    if (elements.ok() && launch::ParseNpy(launch::NpyHeader(layout) + *elements, layout) != elements)
      return absl::InternalError("a written array reads back differently");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FuzzLaunchFiles(const std::string& text) {
  absl::Status status = ReadAsManifest(text);
  status.Update(ReadAsArray(text));
  return status;
}

}  // namespace hlofuse
