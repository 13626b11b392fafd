// The concatenate emitter: a thread copies its elements of every operand, so that no warp has to branch.
#include <numeric>

#include "hlofuse/fusion/xla/match.h"

namespace hlofuse {

Verdict MatchConcatenate(const Candidate& candidate, KernelPlan& plan) {
  const Node& hero = candidate.graph[candidate.lead];
  const int64_t elements = hero.hero->operand->element_count;
  const int64_t axis = hero.instruction->dimensions().front();
  int64_t unroll = ChooseUnroll(candidate, elements);
  for (const Edge& each : candidate.graph.edges(candidate.lead)) {
    unroll = std::gcd(unroll, candidate.graph[each.operand].shape().size_of(axis));
  }
  LaunchFlat(elements, unroll, plan);
  return Allow();
}

}  // namespace hlofuse
