#include "hlofuse/fusion/planner/overwrites.h"

#include <vector>

#include "absl/container/flat_hash_set.h"

namespace hlofuse {

NodeId BufferOf(const Graph& graph, NodeId node) {
  if (graph[node].role != Role::kView || graph[node].opcode != Opcode::kBitcast) return node;
  const Edge& behind = graph.edges(node).front();
  return behind.source && !behind.broadcast ? behind.source : node;
}

void OrderReadersBefore(GroupGraph& groups, NodeId value, NodeId writer) {
  if (!groups.is_unit(writer)) return;
  std::vector<NodeId> readers;
  groups.CollectUsers(value, readers);
  for (const NodeId each : readers) {
    if (groups.position(each) < groups.position(writer)) groups.AddControlEdge(each, writer);
  }
}

void OrderReadersBeforeUpdates(GroupGraph& groups, std::span<const NodeId> units) {
  absl::flat_hash_set<NodeId> overwritten;
  for (const NodeId unit : units) {
    if (!groups.is_group(unit)) continue;
    const Summary& summary = groups.group(unit).summary;
    for (const Root& root : summary.roots) {
      const NodeId input = UpdatedInput(groups.graph(), summary, root.node);
      if (!input) continue;
      // A buffer that several ops overwrite is copied for them anyway.
      const NodeId buffer = BufferOf(groups.graph(), input);
      if (overwritten.insert(buffer).second) OrderReadersBefore(groups, buffer, unit);
    }
  }
}

}  // namespace hlofuse
