// The in-place emitter: threads run over a dynamic-update-slice's update, and write into its operand's buffer.
#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_set.h"

#include "hlofuse/fusion/facts/update_window.h"
#include "hlofuse/fusion/xla/match.h"

namespace hlofuse {
namespace {

// Whether the update depends on `reader` through ops that leave each element at its place in memory.
bool FeedsUpdateElementwise(const Candidate& candidate, NodeId reader) {
  const Graph& graph = candidate.graph;
  absl::flat_hash_set<NodeId> seen;
  std::vector<Edge> stack = {graph.edges(candidate.lead)[1]};
  while (!stack.empty()) {
    const Edge edge = stack.back();
    stack.pop_back();
    if (!edge.source || edge.broadcast || edge.source < reader || candidate.summary.Reads(edge.source)) continue;
    if (edge.source == reader) return true;
    const Node& node = graph[edge.source];
    if (!node.intermediate || !seen.insert(edge.source).second) continue;
    for (const Edge& each : graph.edges(edge.source)) {
      const bool same_order =
          Category(node.opcode) != OpCategory::kElementwise ||
          std::ranges::equal(graph[each.operand].shape().minor_to_major, node.shape().minor_to_major);
      if (same_order) stack.push_back(each);
    }
  }
  return false;
}

// Threads run in no order, so each may read only the element that it goes on to write.
bool ReadsWhatItReplaces(const Candidate& candidate, const Access& access) {
  const Graph& graph = candidate.graph;
  const std::optional<uint32_t> number = access.origin.edge();
  const EdgeId edge = number ? EdgeId(*number) : EdgeId();
  if (!edge || access.broadcast || graph[edge].source != access.input) return false;
  const NodeId reader = graph.UserOf(edge);
  if (edge != graph.edge_id(reader, 0)) return false;
  const WindowRead read = ClassifyWindowRead(
      {*graph[reader].instruction, [&](size_t at) { return graph[graph.edges(reader)[at].operand].instruction; },
       [&](size_t at) { return &graph[graph.edges(reader)[at].operand].shape(); }},
      {*graph[candidate.lead].instruction,
       [&](size_t at) { return graph[graph.edges(candidate.lead)[at].operand].instruction; },
       [&](size_t at) { return &graph[graph.edges(candidate.lead)[at].operand].shape(); }});
  return read == WindowRead::kOnlyElement ||
         (read == WindowRead::kSameWindow && access.emissions == 1 && FeedsUpdateElementwise(candidate, reader));
}

}  // namespace

Verdict MatchInPlaceUpdate(const Candidate& candidate, KernelPlan& plan) {
  const Graph& graph = candidate.graph;
  const NodeId buffer = UpdatedInput(graph, candidate.summary, candidate.lead);
  const Origin own = OriginOfOperand(graph, candidate.lead, 0);
  for (const Access& each : candidate.summary.AccessesOf(buffer)) {
    if (each.origin != own && !ReadsWhatItReplaces(candidate, each)) return Refuse(Reason::kReadsUpdatedBuffer);
  }
  const int64_t elements = graph[graph.edges(candidate.lead)[1].operand].shape().element_count;
  LaunchFlat(elements, ChooseUnroll(candidate, elements), plan);
  plan.updated_inputs = {graph[buffer].ref};
  return Allow();
}

}  // namespace hlofuse
