// Reads and writes whole files. The path `-` is standard input or output.
#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

#include "hlofuse/hlo/limits.h"

namespace hlofuse::cli {

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t most_bytes = kMaxTextBytes);

using Sink = absl::FunctionRef<void(std::string_view)>;

// Files that are written beside their destinations, and take their places only once all are whole.
// A signal such as Ctrl-C's is held back until they are removed or all in place.
class PendingFiles {
 public:
  PendingFiles() = default;
  PendingFiles(const PendingFiles&) = delete;
  PendingFiles& operator=(const PendingFiles&) = delete;
  ~PendingFiles();

  // A pipe or a device cannot be replaced, and is written at once.
  absl::Status Write(const std::string& path, absl::FunctionRef<absl::Status(Sink)> produce);
  absl::Status Write(const std::string& path, std::string_view contents);
  absl::Status Commit();

 private:
  struct File {
    std::string temporary;
    std::string destination;
  };

  // Removes the temporary files, and lets a signal that was held back end the program.
  void Discard();
  // The descriptor is negative if it could not be opened.
  absl::Status WriteAndClose(int descriptor, const std::string& path, absl::FunctionRef<absl::Status(Sink)> produce);

  std::deque<File> files_;
  bool holds_signals_ = false;
};

// Writes what `produce` gives its sink. If either fails, an existing file is left as it was.
absl::Status WriteFile(const std::string& path, absl::FunctionRef<absl::Status(Sink)> produce);
absl::Status WriteFile(const std::string& path, std::string_view contents);

}  // namespace hlofuse::cli
