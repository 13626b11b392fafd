// The folders that `hlofuse-emit` and `hlofuse-launch` read and write: of kernels, and of arrays.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

#include "hlofuse/emitters/launch/run.h"

namespace hlofuse::cli {

// The manifest comes last. The files that an earlier manifest there named, and this one does not, are removed.
absl::Status WriteProgram(const launch::Program& program, const std::string& folder);
absl::StatusOr<launch::Program> ReadProgram(const std::string& folder);

// Reads arg<i>.npy from one folder, and writes out<i>.npy to the other unless that is unnamed. The executor is opened
// only once the arguments are known to be good.
absl::Status RunOnFolders(const launch::Program& program, const std::string& inputs, const std::string& outputs,
                          absl::FunctionRef<absl::StatusOr<std::unique_ptr<launch::Executor>>()> open);

}  // namespace hlofuse::cli
