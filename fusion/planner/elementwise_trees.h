// Many merges put an elementwise op into its only user, which is elementwise too. That always pays, so such a tree of
// ops starts as one group, and none of its parts is priced.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"

#include "hlofuse/fusion/planner/group_graph.h"

namespace hlofuse {

class ElementwiseTrees {
 public:
  ElementwiseTrees(const GroupGraph& groups, const Computation& computation,
                   absl::FunctionRef<bool(InstructionId)> may_join);

  // To be called for each elementwise op as its node is made. Returns the tree that it ends, sorted, or nothing if it
  // is left for its user's. The list holds until the next call.
  std::span<const NodeId> Add(InstructionId id, NodeId node, bool may_wait);

 private:
  enum class Use : uint8_t { kNone, kByOneInTree, kOther };

  uint8_t& waiting(NodeId node) { return waiting_[groups_.index(node)]; }

  const GroupGraph& groups_;
  IdVector<InstructionId, Use> uses_;
  std::vector<uint8_t> waiting_;  // The size of each tree that waits for its root's user.
  std::vector<NodeId> tree_;
};

}  // namespace hlofuse
