#include "hlofuse/fusion/planner/plan_writer.h"

#include <algorithm>
#include <memory>

namespace hlofuse {

void PlanWriter::Record(ComputationId computation, const Seeded& seeded) {
  groups_.CollectUnitsInOrder(units_);
  steps_.clear();
  if (plan_.groups.empty()) {  // The first computation is the entry, and usually by far the largest.
    const auto count =
        static_cast<size_t>(std::ranges::count_if(units_, [&](NodeId unit) { return groups_.is_group(unit); }));
    plan_.groups.reserve(count + count / 4);
    plan_.group_nodes.reserve(count + count / 4);
  }
  for (const NodeId unit : units_) {
    const bool is_group = groups_.is_kernel(unit);
    steps_.push_back({unit, is_group ? static_cast<uint32_t>(plan_.groups.size()) : Step::kNoGroup});
    if (is_group) RecordGroup(computation, groups_.group(unit));
  }
  plan_.computations.push_back({computation, seeded.root, plan_.arena.Copy<Step>(steps_), seeded.nodes});
}

std::span<const InstructionRef> PlanWriter::Refs(std::span<const NodeId> nodes) {
  auto* const refs = plan_.arena.Allocate<InstructionRef>(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) std::construct_at(refs + i, plan_.graph[nodes[i]].ref);
  return {refs, nodes.size()};
}

void PlanWriter::RecordGroup(ComputationId computation, OpenGroup& open) {
  const Summary& summary = open.summary;
  GroupNodes& nodes = plan_.group_nodes.emplace_back();
  nodes.members = plan_.arena.Copy<NodeId>(model_.Members(open));
  summary.ListInputs(nodes_);
  nodes.inputs = plan_.arena.Copy<NodeId>(nodes_);
  summary.ListRoots(nodes_);
  nodes.roots = plan_.arena.Copy<NodeId>(nodes_);

  Group& group = plan_.groups.emplace_back();
  group.computation_ = computation;
  group.members_ = Refs(nodes.members);
  group.inputs_ = Refs(nodes.inputs);
  group.roots_ = Refs(nodes.roots);
  if (model_.Describe(open, nodes, group.kernel_, group.cost_)) {
    nodes.kind = model_.KindOf(open, nodes, group.kernel_);
  } else {
    plan_.is_consistent = false;
  }
}

}  // namespace hlofuse
