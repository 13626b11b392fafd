// Carries out a program's steps, on a GPU or on whatever stands in for one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/emitters/launch/program.h"

namespace hlofuse::launch {

// Owns the memory that it allocates.
class Executor {
 public:
  using Address = uint64_t;

  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  // Of zeros.
  virtual absl::StatusOr<Address> Allocate(size_t bytes) = 0;
  virtual absl::Status Write(Address to, std::string_view bytes) = 0;
  virtual absl::Status Read(Address from, std::span<char> bytes) = 0;
  virtual absl::Status Copy(Address to, Address from, size_t bytes) = 0;
  virtual absl::Status Launch(const KernelEntry& kernel, const std::string& code,
                              std::span<const Address> arguments) = 0;
};

// Fails if a step is external.
absl::Status CheckCanRun(const Manifest& manifest);

// Arguments and results are row-major, as ToRowMajor gives them.
absl::StatusOr<std::vector<std::string>> Run(const Program& program, std::span<const std::string> arguments,
                                             Executor& executor);

}  // namespace hlofuse::launch
