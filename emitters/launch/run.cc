#include "hlofuse/emitters/launch/run.h"

#include <algorithm>

#include "absl/strings/escaping.h"

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::launch {
namespace {

using Address = Executor::Address;

absl::Status SetUpBuffers(const Program& program, std::span<const std::string> arguments, Executor& executor,
                          std::vector<Address>& buffers) {
  const Manifest& manifest = program.manifest;
  if (arguments.size() != manifest.arguments.size())
    return InvalidInput("there are ", arguments.size(), " arguments for ", manifest.arguments.size(), " arrays");
  absl::Status status;
  for (const BufferEntry& each : manifest.buffers) {
    const absl::StatusOr<Address> address = executor.Allocate(static_cast<size_t>(each.bytes));
    if (!address.ok()) return address.status();
    buffers.push_back(*address);
    if (!each.constant.empty()) status.Update(executor.Write(*address, program.files.at(each.constant)));
  }
  for (size_t at = 0; at < arguments.size(); ++at) {
    const auto& [buffer, layout] = manifest.arguments[at];
    if (const int64_t bytes = layout.element_count() * ByteWidth(layout.type); std::ssize(arguments[at]) != bytes)
      return InvalidInput("argument ", at, " has ", arguments[at].size(), " bytes, and its shape needs ", bytes);
    status.Update(executor.Write(buffers[buffer], ToMemory(layout, arguments[at])));
  }
  return status;
}

absl::Status RunStep(const Program& program, const Step& step, std::span<const Address> buffers, Executor& executor) {
  const Manifest& manifest = program.manifest;
  if (step.kind == Step::Kind::kCopy) {
    const int64_t bytes =
        std::min(manifest.buffers[step.inputs.front()].bytes, manifest.buffers[step.results.front()].bytes);
    return executor.Copy(buffers[step.results.front()], buffers[step.inputs.front()], static_cast<size_t>(bytes));
  }
  const KernelEntry& kernel = manifest.kernels[step.kernel];
  std::vector<Address> arguments;
  for (const size_t each : step.inputs) arguments.push_back(buffers[each]);
  for (const size_t each : step.results) arguments.push_back(buffers[each]);
  if (kernel.scratch_bytes > 0) {
    const absl::StatusOr<Address> scratch = executor.Allocate(static_cast<size_t>(kernel.scratch_bytes));
    if (!scratch.ok()) return scratch.status();
    arguments.push_back(*scratch);
  }
  const auto code = program.files.find(kernel.file);
  const absl::Status status = code == program.files.end() ? InvalidInput("its code is missing")
                                                          : executor.Launch(kernel, code->second, arguments);
  return status.ok()
             ? status
             : absl::Status(status.code(), Concat("in '", absl::CEscape(kernel.instruction), "': ", status.message()));
}

}  // namespace

absl::Status CheckCanRun(const Manifest& manifest) {
  const auto external = std::ranges::find(manifest.steps, Step::Kind::kExternal, &Step::kind);
  if (external == manifest.steps.end()) return absl::OkStatus();
  return absl::UnimplementedError(
      Concat("cannot run '", absl::CEscape(external->instruction), "' (", absl::CEscape(external->opcode),
             "): it needs a library call or a runtime, and only hlofuse's own kernels can be run"));
}

absl::StatusOr<std::vector<std::string>> Run(const Program& program, std::span<const std::string> arguments,
                                             Executor& executor) {
  if (absl::Status status = CheckCanRun(program.manifest); !status.ok()) return status;
  if (absl::Status status = CheckConstants(program); !status.ok()) return status;
  std::vector<Address> buffers;
  if (absl::Status status = SetUpBuffers(program, arguments, executor, buffers); !status.ok()) return status;
  for (const Step& each : program.manifest.steps) {
    if (absl::Status status = RunStep(program, each, buffers, executor); !status.ok()) return status;
  }
  std::vector<std::string> results;
  for (const auto& [buffer, layout] : program.manifest.results) {
    std::string memory(static_cast<size_t>(layout.byte_size()), '\0');
    if (absl::Status status = executor.Read(buffers[buffer], memory); !status.ok()) return status;
    results.push_back(ToRowMajor(layout, memory));
  }
  return results;
}

}  // namespace hlofuse::launch
