// A GPU driver's shared library, loaded at run time so that building needs no SDK.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace hlofuse {

class DriverLibrary {
 public:
  // The first of the files that loads. It is never unloaded, since a driver leaves threads running.
  static absl::StatusOr<DriverLibrary> Open(std::span<const std::string> files);

  // Calls a function that returns 0 for success; `Arguments` must be its parameters' types. The first failure is kept,
  // and later calls do nothing, so that a probe can make all of its calls and then ask once.
  template <typename... Arguments>
  void Call(const char* function, Arguments... arguments) {
    if (!failure_.empty()) return;
    code_ = Try(function, arguments...);
    if (code_ != 0) NoteFailure(function);
  }

  // For a query that a driver may lack. Returns its code.
  template <typename... Arguments>
  int Try(const char* function, Arguments... arguments) const {
    void* const address = Find(function);
    return address == nullptr ? kNoSuchFunction : reinterpret_cast<int (*)(Arguments...)>(address)(arguments...);
  }

  // Of the call that failed, or 0.
  int code() const { return code_; }
  absl::Status FailedToStart() const;
  absl::Status NoDevice() const;

 private:
  static constexpr int kNoSuchFunction = -1;

  DriverLibrary(void* handle, std::string file) : handle_(handle), file_(std::move(file)) {}
  void* Find(const char* function) const;
  void NoteFailure(std::string_view function);

  void* handle_;
  std::string file_;
  std::string failure_;
  int code_ = 0;
};

}  // namespace hlofuse
