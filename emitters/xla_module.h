// Puts our kernels into a module that XLA has scheduled, as custom calls that carry their PTX.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/emitters/emit.h"
#include "hlofuse/fusion/scheduled/replan.h"

namespace hlofuse::emit {

struct XlaModule {
  scheduled::Replanned replanned;  // Its module is complete.
  struct Kernel {
    std::string symbol;
    std::string code;
  };
  std::vector<Kernel> kernels;
  std::vector<size_t> kernel_of_call;
};

// The module must be verified. XLA takes the result only if the format is PTX.
absl::StatusOr<XlaModule> EmitXlaModule(const Module& module, const Device& device, const EmitOptions& options = {});

}  // namespace hlofuse::emit
