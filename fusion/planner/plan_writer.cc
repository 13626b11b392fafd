#include "hlofuse/fusion/planner/plan_writer.h"

#include <algorithm>
#include <memory>

#include "hlofuse/fusion/kernel/cost.h"
#include "hlofuse/fusion/kernel/match.h"

namespace hlofuse {

void PlanWriter::Record(ComputationId computation, NodeId root) {
  groups_.CollectUnitsInOrder(units_);
  steps_.clear();
  if (plan_.groups.empty()) {  // The first computation is the entry, and usually by far the largest.
    const auto count =
        static_cast<size_t>(std::ranges::count_if(units_, [&](NodeId unit) { return groups_.is_group(unit); }));
    plan_.groups.reserve(count + count / 4);
    plan_.group_nodes.reserve(count + count / 4);
  }
  for (const NodeId unit : units_) {
    const bool is_group = groups_.is_group(unit);
    steps_.push_back({unit, is_group ? static_cast<uint32_t>(plan_.groups.size()) : Step::kNoGroup});
    if (is_group) RecordGroup(computation, groups_.group(unit).summary);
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
  if (!Match(plan_.graph, summary, group.kernel_)) plan_.is_consistent = false;
  if (plan_.is_consistent) group.cost_ = EstimateCost(plan_.graph, summary, group.kernel_);
}

}  // namespace hlofuse
