// Puts the planner's questions to a Backend, and keeps its answers within what the planner can rely on.
#pragma once

#include <memory>
#include <optional>

#include "absl/status/status.h"

#include "hlofuse/fusion/backend.h"
#include "hlofuse/fusion/facts/graph.h"
#include "hlofuse/fusion/facts/summary.h"

namespace hlofuse {

absl::Status CheckBackend(const Backend& backend);

// A target whose backend, if it has one, is watched for answers that cannot be right. The planner cannot stop halfway,
// so it goes on with what the functions below make of those.
class WatchedTarget {
 public:
  explicit WatchedTarget(const Target& target);

  const Target& target() const { return target_; }
  absl::Status status() const;

 private:
  struct Mistakes;

  Target target_;
  std::shared_ptr<Mistakes> mistakes_;
};

// Nothing unless it is one of the backend's extra ops.
std::optional<float> ExtraOpFlops(const Backend& backend, InstructionView instruction);

// These two are for a graph that has a backend. The first fills in `plan` if one of its matchers accepts the group.
bool MatchBackendEmitter(const Graph& graph, const Summary& summary, KernelPlan& plan);
double BackendTimeUs(const Graph& graph, const Summary& summary, const KernelPlan& plan, const Cost& estimate);

}  // namespace hlofuse
