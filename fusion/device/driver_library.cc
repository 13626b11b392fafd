#include "hlofuse/fusion/device/driver_library.h"

#include <dlfcn.h>

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse {

absl::StatusOr<DriverLibrary> DriverLibrary::Open(std::span<const std::string> files) {
  std::string first_error;
  for (const std::string& each : files) {
    if (void* handle = dlopen(each.c_str(), RTLD_NOW | RTLD_LOCAL)) return DriverLibrary(handle, each);
    if (first_error.empty()) first_error = dlerror();
  }
  return absl::NotFoundError(Concat("no driver library (", Printable(first_error), ")"));
}

void* DriverLibrary::Find(const char* function) const { return dlsym(handle_, function); }

void DriverLibrary::NoteFailure(std::string_view function) {
  // Each as its header writes it: CUDA's and HIP's codes are small and decimal, Level Zero's large and hexadecimal.
  constexpr int kLargestDecimalCode = 0xFFFF;
  failure_ = code_ == kNoSuchFunction       ? Concat("it has no ", function)
             : code_ <= kLargestDecimalCode ? Concat(function, " returned ", code_)
                                            : Concat(function, " returned 0x", absl::Hex(code_));
}

absl::Status DriverLibrary::FailedToStart() const {
  return absl::FailedPreconditionError(Concat(file_, " failed to start: ", failure_));
}

absl::Status DriverLibrary::NoDevice() const {
  return absl::UnavailableError(Concat(file_, " started, and found no GPU"));
}

}  // namespace hlofuse
