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

  std::deque<File> files_;
};

// Writes what `produce` gives its sink. If either fails, an existing file is left as it was.
absl::Status WriteFile(const std::string& path, absl::FunctionRef<absl::Status(Sink)> produce);
absl::Status WriteFile(const std::string& path, std::string_view contents);

}  // namespace hlofuse::cli
