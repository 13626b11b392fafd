#include "cli/kernels/folders.h"

#include <filesystem>
#include <system_error>
#include <utility>

#include "cli/files.h"
#include "hlofuse/emitters/launch/npy.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kMaxArrayBytes = size_t{1} << 38;

std::string PathIn(const std::string& folder, std::string_view file) {
  return (std::filesystem::path(folder) / file).string();
}

absl::Status MakeFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  return error ? absl::UnavailableError(Concat("cannot make the folder '", Printable(folder), "': ", error.message()))
               : absl::OkStatus();
}

absl::Status CannotUse(const std::string& path, const absl::Status& cause) {
  return InvalidInput("cannot use '", Printable(path), "': ", Printable(std::string(cause.message())));
}

absl::StatusOr<launch::Manifest> ReadManifest(const std::string& folder) {
  const std::string path = PathIn(folder, launch::kManifestFile);
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return text.status();
  absl::StatusOr<launch::Manifest> manifest = launch::ParseManifest(*text);
  return manifest.ok() ? std::move(manifest) : CannotUse(path, manifest.status());
}

std::vector<std::string> FilesOf(const launch::Manifest& manifest) {
  std::vector<std::string> files;
  for (const launch::KernelEntry& each : manifest.kernels) files.push_back(each.file);
  for (const launch::BufferEntry& each : manifest.buffers) {
    if (!each.constant.empty()) files.push_back(each.constant);
  }
  return files;
}

absl::StatusOr<std::vector<std::string>> ReadArguments(const launch::Manifest& manifest, const std::string& folder) {
  std::vector<std::string> arguments;
  for (const launch::ArrayEntry& each : manifest.arguments) {
    const std::string path = PathIn(folder, Concat("arg", arguments.size(), ".npy"));
    const absl::StatusOr<std::string> file = ReadFile(path, kMaxArrayBytes);
    if (!file.ok()) return file.status();
    absl::StatusOr<std::string> elements = launch::ParseNpy(*file, each.layout);
    if (!elements.ok()) return CannotUse(path, elements.status());
    arguments.push_back(*std::move(elements));
  }
  return arguments;
}

}  // namespace

absl::Status WriteProgram(const launch::Program& program, const std::string& folder) {
  const absl::StatusOr<launch::Manifest> earlier = ReadManifest(folder);
  PendingFiles files;
  absl::Status status = MakeFolder(folder);
  for (const auto& [name, contents] : program.files) {
    if (status.ok()) status = files.Write(PathIn(folder, name), contents);
  }
  if (status.ok()) status = files.Write(PathIn(folder, launch::kManifestFile), launch::ToJson(program.manifest));
  if (status.ok()) status = files.Commit();
  if (!status.ok() || !earlier.ok()) return status;
  for (const std::string& each : FilesOf(*earlier)) {
    if (std::error_code ignored; !program.files.contains(each)) std::filesystem::remove(PathIn(folder, each), ignored);
  }
  return status;
}

absl::StatusOr<launch::Program> ReadProgram(const std::string& folder) {
  absl::StatusOr<launch::Manifest> manifest = ReadManifest(folder);
  if (!manifest.ok()) return manifest.status();
  launch::Program program{*std::move(manifest), {}};
  for (const std::string& each : FilesOf(program.manifest)) {
    absl::StatusOr<std::string> contents = ReadFile(PathIn(folder, each), kMaxArrayBytes);
    if (!contents.ok()) return contents.status();
    program.files[each] = *std::move(contents);
  }
  if (absl::Status status = launch::CheckConstants(program); !status.ok()) return CannotUse(folder, status);
  return program;
}

absl::Status RunOnFolders(const launch::Program& program, const std::string& inputs, const std::string& outputs,
                          absl::FunctionRef<absl::StatusOr<std::unique_ptr<launch::Executor>>()> open) {
  if (absl::Status status = launch::CheckCanRun(program.manifest); !status.ok()) return status;
  const absl::StatusOr<std::vector<std::string>> arguments = ReadArguments(program.manifest, inputs);
  if (!arguments.ok()) return arguments.status();
  const absl::StatusOr<std::unique_ptr<launch::Executor>> executor = open();
  if (!executor.ok()) return executor.status();
  const absl::StatusOr<std::vector<std::string>> results = launch::Run(program, *arguments, **executor);
  if (!results.ok() || outputs.empty()) return results.status();
  PendingFiles files;
  absl::Status status = MakeFolder(outputs);
  for (size_t at = 0; status.ok() && at < results->size(); ++at) {
    status = files.Write(PathIn(outputs, Concat("out", at, ".npy")), [&](Sink sink) {
      sink(launch::NpyHeader(program.manifest.results[at].layout));
      sink((*results)[at]);
      return absl::OkStatus();
    });
  }
  return status.ok() ? files.Commit() : status;
}

}  // namespace hlofuse::cli
