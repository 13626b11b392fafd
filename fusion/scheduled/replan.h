// Plans the fusible work of a module that XLA has already scheduled, for our own emitters. docs/inside-xla.md has the
// method.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/fusion/scheduled/segment_plan.h"

namespace hlofuse::scheduled {

// A custom call of the new module.
struct Call {
  std::string_view name;
  ComputationId computation;
  double runs = 1;
  Launch launch;
  std::vector<std::string_view> replaced;
  std::string fingerprint;  // Calls with the same one share their code.
};

struct KeptKernels {
  std::string_view computation;
  KeepReason reason = KeepReason::kNone;
  std::vector<std::string_view> names;
};

// A loop that stays XLA's. The kernels of its body may still be ours.
struct KeptLoop {
  std::string_view name;
  Reason reason = Reason::kAllowed;
  std::string message;
};

// Of the fusible kernels, and of the products, loops and sorts that ours could take. Launches and the estimated time
// are weighted by the trip counts that are known.
struct KernelTotals {
  int64_t kernels = 0;
  double launches = 0;
  double time_us = 0;
  int64_t temporary_bytes = 0;  // Of the whole module, and also an estimate.
};

struct Replanned {
  // Scheduled and safe, but the calls lack their backend config. If there are none, it is the module that was given.
  Module module;
  std::vector<Call> calls = {};
  std::vector<KeptKernels> kept = {};
  std::vector<KeptLoop> kept_loops = {};
  KernelTotals before = {};
  KernelTotals after = {};
  std::shared_ptr<const Module> ops = {};  // What the launches' bodies refer to.
};

// The module must be verified. Fails unless it is scheduled and safe.
absl::StatusOr<Replanned> Replan(const Module& module, const Device& device);

}  // namespace hlofuse::scheduled
