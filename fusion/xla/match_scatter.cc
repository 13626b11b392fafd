// The scatter emitter: a thread combines one update into an array that is already in the output's buffer.
#include <numeric>

#include "hlofuse/fusion/xla/match.h"

namespace hlofuse {

Verdict MatchScatter(const Candidate& candidate, KernelPlan& plan) {
  const Graph& graph = candidate.graph;
  const NodeId buffer = UpdatedInput(graph, candidate.summary, candidate.lead);
  if (!buffer) return Refuse(Reason::kComputesUpdatedBuffer);
  if (candidate.summary.AccessesOf(buffer).size() > 1) return Refuse(Reason::kReadsUpdatedBuffer);
  if (graph[buffer].role == Role::kView && graph[buffer].opcode == Opcode::kBitcast) {
    const Edge& behind = graph.edges(buffer).front();
    if (behind.source && !behind.broadcast && candidate.summary.Reads(behind.source))
      return Refuse(Reason::kReadsUpdatedBuffer);
  }
  const Shape& updates = graph[graph.edges(candidate.lead).back().operand].shape();
  const int64_t slice_elements = updates.element_count / std::max<int64_t>(1, updates.dimensions.front());
  LaunchFlat(updates.element_count, std::gcd(ChooseUnroll(candidate, updates.element_count), slice_elements), plan);
  plan.updated_inputs = {graph[buffer].ref};
  return Allow();
}

}  // namespace hlofuse
