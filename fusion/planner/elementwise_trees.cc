#include "hlofuse/fusion/planner/elementwise_trees.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "hlofuse/fusion/facts/budget.h"

namespace hlofuse {
namespace {

// A select of three such trees of selects still has few enough inputs for a kernel.
constexpr int kLargestWaitingTree = (kMaxBuffers - 4) / 6;

}  // namespace

ElementwiseTrees::ElementwiseTrees(const GroupGraph& groups, const Computation& computation,
                                   absl::FunctionRef<bool(InstructionId)> may_join)
    : groups_(groups), uses_(computation.size(), Use::kNone) {
  uses_[computation.root] = Use::kOther;
  for (const InstructionId id : computation.ids() | std::views::reverse) {
    const Instruction& user = computation[id];
    const bool joins =
        Category(user.opcode()) == OpCategory::kElementwise && user.opcode() != Opcode::kCopy && may_join(id);
    if (!joins) uses_[id] = Use::kOther;
    InstructionId previous;
    for (const InstructionId each : user.operands()) {
      if (std::exchange(previous, each) == each) continue;
      // A user that widens the data may do better as a copy in its own users.
      const bool takes_in = joins && uses_[each] == Use::kNone &&
                            computation[each].shape().element_count == user.shape().element_count &&
                            computation[each].shape().stored_bits >= user.shape().stored_bits;
      uses_[each] = takes_in ? Use::kByOneInTree : Use::kOther;
    }
  }
}

std::span<const NodeId> ElementwiseTrees::Add(InstructionId id, NodeId node, bool may_wait) {
  const Graph& graph = groups_.graph();
  if (waiting_.size() < groups_.node_count()) waiting_.resize(std::max(uses_.size(), 2 * groups_.node_count()));
  int size = 1;
  for (const Edge& each : graph.edges(node)) size += waiting(each.operand);
  if (may_wait && uses_[id] == Use::kByOneInTree && size <= kLargestWaitingTree) {
    waiting(node) = static_cast<uint8_t>(size);
    return {};
  }
  tree_.clear();
  tree_.push_back(node);
  if (size == 1) return tree_;
  for (size_t at = 0; at < tree_.size(); ++at) {
    for (const Edge& each : graph.edges(tree_[at])) {
      if (std::exchange(waiting(each.operand), 0) != 0) tree_.push_back(each.operand);
    }
  }
  std::ranges::reverse(tree_);  // It is then nearly sorted.
  std::ranges::sort(tree_);
  return tree_;
}

}  // namespace hlofuse
