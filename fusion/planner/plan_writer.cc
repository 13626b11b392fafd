#include "hlofuse/fusion/planner/plan_writer.h"

#include <algorithm>
#include <cassert>
#include <memory>

#include "hlofuse/fusion/kernel/cost.h"
#include "hlofuse/fusion/kernel/match.h"

namespace hlofuse {

void PlanWriter::Record(ComputationId computation, NodeId root) {
  // Positions are the numbers of this computation's nodes, dealt out in another order.
  steps_.assign(groups_.node_count(), {});
  size_t group_count = 0;
  for (const NodeId node : groups_.nodes()) {
    if (groups_.is_unit(node)) steps_[groups_.index(NodeId(groups_.position(node)))].node = node;
    group_count += groups_.is_group(node) ? 1 : 0;
  }
  std::erase_if(steps_, [](const Step& step) { return !step.node; });
  if (plan_.groups.empty()) plan_.groups.reserve(group_count);
  for (Step& step : steps_) {
    if (!groups_.is_group(step.node)) continue;
    step.group = static_cast<uint32_t>(plan_.groups.size());
    RecordGroup(computation, groups_.group(step.node).summary);
  }
  plan_.computations.push_back({computation, root, plan_.arena.Copy<Step>(steps_)});
}

void PlanWriter::CollectMembersAndViews(const Summary& summary) {
  const Graph& graph = plan_.graph;
  nodes_.clear();
  groups_.CollectMembers(summary, nodes_);
  for (size_t at = 0, count = nodes_.size(); at < count; ++at) {
    for (const Edge& edge : graph.edges(nodes_[at])) {
      for (NodeId view = edge.operand; view != edge.source;) {
        nodes_.push_back(view);
        view = graph[view].operand_count == 0 ? NodeId() : graph.edges(view).front().operand;
      }
    }
  }
  std::ranges::sort(nodes_);
  nodes_.erase(std::unique(nodes_.begin(), nodes_.end()), nodes_.end());
}

std::span<const InstructionRef> PlanWriter::Refs(std::span<const NodeId> nodes) {
  auto* const refs = plan_.arena.Allocate<InstructionRef>(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) std::construct_at(refs + i, plan_.graph[nodes[i]].ref);
  return {refs, nodes.size()};
}

void PlanWriter::RecordGroup(ComputationId computation, const Summary& summary) {
  GroupNodes& nodes = plan_.group_nodes.emplace_back();
  CollectMembersAndViews(summary);
  nodes.members = plan_.arena.Copy<NodeId>(nodes_);
  nodes_.clear();
  summary.ForEachInput([&](std::span<const Access> accesses) { nodes_.push_back(accesses.front().input); });
  nodes.inputs = plan_.arena.Copy<NodeId>(nodes_);
  nodes_.clear();
  for (const Root& each : summary.roots) nodes_.push_back(each.node);
  nodes.roots = plan_.arena.Copy<NodeId>(nodes_);

  Group& group = plan_.groups.emplace_back();
  group.computation_ = computation;
  group.members_ = Refs(nodes.members);
  group.inputs_ = Refs(nodes.inputs);
  group.roots_ = Refs(nodes.roots);
  [[maybe_unused]] const Verdict matched = Match(plan_.graph, summary, group.kernel_);
  assert(matched);
  group.cost_ = EstimateCost(plan_.graph, summary, group.kernel_);
}

}  // namespace hlofuse
