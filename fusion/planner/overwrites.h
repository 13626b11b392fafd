// A buffer that is read after it has been overwritten must be copied first. Control edges keep merges from causing
// that.
#pragma once

#include <span>

#include "hlofuse/fusion/planner/group_graph.h"

namespace hlofuse {

// The value whose memory the node only renames, or itself.
NodeId BufferOf(const Graph& graph, NodeId node);

// The readers that come before the writer now will stay before it.
void OrderReadersBefore(GroupGraph& groups, NodeId value, NodeId writer);

// Likewise for each update in place. `units` are in order.
void OrderReadersBeforeUpdates(GroupGraph& groups, std::span<const NodeId> units);

}  // namespace hlofuse
