// Whether some emitter can lower a group, and how. A fusion is legal exactly when Match accepts it.
#pragma once

#include <span>

#include "hlofuse/fusion/facts/graph.h"
#include "hlofuse/fusion/facts/hero.h"
#include "hlofuse/fusion/facts/summary.h"
#include "hlofuse/fusion/kernel_plan.h"
#include "hlofuse/fusion/verdict.h"

namespace hlofuse {

// Fills in `plan` if it allows the group.
Verdict Match(const Graph& graph, const Summary& summary, KernelPlan& plan);

// What one emitter's matcher is given: a group that fits the budgets, and whose outputs can share a kernel.
struct Candidate {
  const Graph& graph;
  const Summary& summary;
  std::span<const Output> outputs;  // One for each root.
  NodeId lead;                      // The hero that sets the threads' mapping; the first root if there is none.

  const Device& device() const { return graph.device(); }
  // In bits. Zero if there is no input.
  int NarrowestInput() const;
  int NarrowestOutput() const;
};

// Each has a file. `plan` comes with one part, whose emitter and hero are set.
Verdict MatchLoop(const Candidate& candidate, KernelPlan& plan);
Verdict MatchConcatenate(const Candidate& candidate, KernelPlan& plan);
Verdict MatchInPlaceUpdate(const Candidate& candidate, KernelPlan& plan);
Verdict MatchScatter(const Candidate& candidate, KernelPlan& plan);
Verdict MatchReduction(const Candidate& candidate, KernelPlan& plan);
Verdict MatchTranspose(const Candidate& candidate, KernelPlan& plan);

// For the emitters that give each thread `unroll` adjacent elements of one array.
int64_t ChooseUnroll(const Candidate& candidate, int64_t elements);
void LaunchFlat(int64_t elements, int64_t unroll, KernelPlan& plan);

}  // namespace hlofuse
