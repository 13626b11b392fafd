// How the programs end.
#pragma once

#include <cstdio>
#include <exception>
#include <new>
#include <string>

#include "absl/status/status.h"

namespace hlofuse::cli {

inline constexpr int kExitBadInput = 1;
inline constexpr int kExitBadUsage = 2;

// Prints an error. One of lost data brings its own file name and line.
inline int ExitCode(const char* program, const absl::Status& status) {
  if (status.ok()) return 0;
  if (!absl::IsDataLoss(status)) std::fprintf(stderr, "%s: error: ", program);
  std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return kExitBadInput;
}

inline int RunMain(const char* program, int (*main)(int, char**), int argc, char** argv) {
  try {
    return main(argc, argv);
  } catch (const std::bad_alloc&) {
    return ExitCode(program, absl::ResourceExhaustedError("out of memory"));
  } catch (const std::exception& error) {  // In practice, running out of memory.
    return ExitCode(program, absl::ResourceExhaustedError(error.what()));
  }
}

}  // namespace hlofuse::cli
