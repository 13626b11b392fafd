#include "cli/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kFirstReadBytes = 64 << 10;
constexpr size_t kLongestWriteBytes = 64 << 20;  // So that a held signal soon takes effect.

// Those that end a program, and that a user, a shell or a job scheduler sends.
constexpr int kEndingSignals[] = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXCPU};

std::atomic<int> held_signal = 0;
int signal_holders = 0;  // One file may be written in the middle of another.

void HoldSignal(int number) { held_signal = number; }

// Leaves alone a signal that is ignored, as under nohup. A system call that a held signal interrupts fails.
void ReplaceHandlers(void (*from)(int), void (*to)(int)) {
  for (const int each : kEndingSignals) {
    struct sigaction action{};
    if (sigaction(each, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action.sa_handler = to;
    action.sa_flags = 0;
    sigaction(each, &action, nullptr);
  }
}

absl::Status Failure(std::string_view verb, const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  return absl::UnavailableError(Concat("cannot ", verb, " '", Printable(path), "': ", cause));
}

mode_t NewFileMode() {
  const mode_t mask = umask(0);
  umask(mask);
  return DEFFILEMODE & ~mask;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t most_bytes) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY);
  if (descriptor < 0) return Failure("read", path);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat info{};
  size_t expected =
      fstat(descriptor, &info) == 0 && info.st_size > 0 ? static_cast<size_t>(info.st_size) : kFirstReadBytes;
  std::string text;
  for (size_t size = 0; expected <= most_bytes;) {
    text.resize(expected + 1);
    const ssize_t count = read(descriptor, text.data() + size, text.size() - size);
    if (count < 0) return Failure("read", path);
    if (count == 0) {
      text.resize(size);
      return text;
    }
    size += static_cast<size_t>(count);
    if (size > expected) expected = std::max(size, std::min(2 * size, most_bytes));
  }
  return InvalidInput("'", Printable(path), "' is larger than the limit of ", most_bytes, " bytes");
}

PendingFiles::~PendingFiles() { Discard(); }

void PendingFiles::Discard() {
  for (const File& each : files_) unlink(each.temporary.c_str());
  files_.clear();
  if (!std::exchange(holds_signals_, false) || --signal_holders > 0) return;
  ReplaceHandlers(HoldSignal, SIG_DFL);
  if (held_signal != 0) std::raise(held_signal);
}

absl::Status PendingFiles::WriteAndClose(int descriptor, const std::string& path,
                                         absl::FunctionRef<absl::Status(Sink)> produce) {
  if (descriptor < 0) return Failure("write", path);
  absl::Status status;
  const absl::Status produced = produce([&](std::string_view piece) {
    while (status.ok() && !piece.empty()) {
      const ssize_t written = write(descriptor, piece.data(), std::min(piece.size(), kLongestWriteBytes));
      if (written < 0) status = Failure("write", path);
      piece.remove_prefix(static_cast<size_t>(std::max<ssize_t>(written, 0)));
      if (held_signal != 0) Discard();
    }
  });
  if (close(descriptor) != 0) status.Update(Failure("write", path));
  status.Update(produced);
  return status;
}

absl::Status PendingFiles::Write(const std::string& path, absl::FunctionRef<absl::Status(Sink)> produce) {
  std::signal(SIGXFSZ, SIG_IGN);  // Past `ulimit -f`, a write then fails as on a full disk.
  if (path == "-") return WriteAndClose(dup(STDOUT_FILENO), "standard output", produce);
  struct stat info{};
  const bool exists = stat(path.c_str(), &info) == 0;
  if (exists && !S_ISREG(info.st_mode)) return WriteAndClose(open(path.c_str(), O_WRONLY), path, produce);
  if (exists && access(path.c_str(), W_OK) != 0) return Failure("write", path);
  std::error_code ignored;
  const std::filesystem::path target = exists ? std::filesystem::canonical(path, ignored) : std::filesystem::path(path);
  std::string temporary = (target.parent_path() / ".hlofuse-XXXXXX").string();
  if (!std::exchange(holds_signals_, true) && signal_holders++ == 0) ReplaceHandlers(SIG_DFL, HoldSignal);
  const int descriptor = mkstemp(temporary.data());
  if (descriptor < 0) return Failure("write", path);
  files_.push_back({std::move(temporary), target.string()});
  fchmod(descriptor, exists ? info.st_mode & ACCESSPERMS : NewFileMode());  // Some file systems have no modes.
  return WriteAndClose(descriptor, path, produce);
}

absl::Status PendingFiles::Write(const std::string& path, std::string_view contents) {
  return Write(path, [&](Sink sink) {
    sink(contents);
    return absl::OkStatus();
  });
}

absl::Status PendingFiles::Commit() {
  for (; !files_.empty(); files_.pop_front()) {
    const auto& [temporary, destination] = files_.front();
    if (rename(temporary.c_str(), destination.c_str()) != 0) return Failure("write", destination);
  }
  Discard();
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, absl::FunctionRef<absl::Status(Sink)> produce) {
  PendingFiles file;
  const absl::Status status = file.Write(path, produce);
  return status.ok() ? file.Commit() : status;
}

absl::Status WriteFile(const std::string& path, std::string_view contents) {
  PendingFiles file;
  const absl::Status status = file.Write(path, contents);
  return status.ok() ? file.Commit() : status;
}

}  // namespace hlofuse::cli
