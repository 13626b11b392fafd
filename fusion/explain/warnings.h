// What looks wrong or wasteful inside a kernel.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "hlofuse/fusion/explain.h"
#include "hlofuse/fusion/explain/judge.h"

namespace hlofuse {

struct KernelWarning {
  WarningKind kind;
  const Kernel* kernel;
  std::string message;
};

// For the kernels of the computation that the judge was last started on.
void FindWarnings(std::span<const Kernel> kernels, Judge& judge, std::vector<KernelWarning>& warnings);

}  // namespace hlofuse
