#include "cli/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"

#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kFirstReadBytes = 64 << 10;

absl::Status Failure(std::string_view verb, const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  return absl::UnavailableError(Concat("cannot ", verb, " '", Printable(path), "': ", cause));
}

bool WriteAll(int descriptor, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = write(descriptor, contents.data(), contents.size());
    if (written < 0) return false;
    contents.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

bool WriteAndClose(int descriptor, std::string_view contents) {
  if (descriptor < 0) return false;
  const bool written = WriteAll(descriptor, contents);
  return close(descriptor) == 0 && written;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY);
  if (descriptor < 0) return Failure("read", path);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat info{};
  size_t expected =
      fstat(descriptor, &info) == 0 && info.st_size > 0 ? static_cast<size_t>(info.st_size) : kFirstReadBytes;
  std::string text;
  for (size_t size = 0; expected <= kMaxTextBytes;) {
    text.resize(expected + 1);
    const ssize_t count = read(descriptor, text.data() + size, text.size() - size);
    if (count < 0) return Failure("read", path);
    if (count == 0) {
      text.resize(size);
      return text;
    }
    size += static_cast<size_t>(count);
    if (size > expected) expected = std::max(size, std::min(2 * size, kMaxTextBytes));
  }
  return InvalidInput("'", Printable(path), "' is larger than the limit of ", kMaxTextBytes, " bytes");
}

absl::Status WriteFile(const std::string& path, std::string_view contents) {
  if (path == "-") return WriteAll(STDOUT_FILENO, contents) ? absl::OkStatus() : Failure("write", "standard output");
  struct stat info{};
  const bool exists = stat(path.c_str(), &info) == 0;
  if (exists && !S_ISREG(info.st_mode)) {  // A pipe or a device cannot be replaced.
    return WriteAndClose(open(path.c_str(), O_WRONLY), contents) ? absl::OkStatus() : Failure("write", path);
  }
  if (exists && access(path.c_str(), W_OK) != 0) return Failure("write", path);
  std::error_code ignored;
  const std::string target = exists ? std::filesystem::canonical(path, ignored).string() : path;
  const std::string temporary = Concat(target, ".", getpid(), ".tmp");
  const int descriptor =
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL, exists ? info.st_mode & ACCESSPERMS : DEFFILEMODE);
  if (WriteAndClose(descriptor, contents) && rename(temporary.c_str(), target.c_str()) == 0) return absl::OkStatus();
  absl::Status failure = Failure("write", path);
  if (descriptor >= 0) unlink(temporary.c_str());
  return failure;
}

}  // namespace hlofuse::cli
