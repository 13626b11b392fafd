#include "hlofuse/fusion/planner/plan_writer.h"

#include <algorithm>
#include <memory>

#include "hlofuse/fusion/xla/cost.h"
#include "hlofuse/fusion/xla/match.h"

namespace hlofuse {
namespace {

FusionKind KindOf(std::optional<Emitter> xla_emitter) {
  if (!xla_emitter) return FusionKind::kCustom;
  return xla_emitter == Emitter::kLoop || xla_emitter == Emitter::kInPlaceUpdate ? FusionKind::kLoop
                                                                                 : FusionKind::kInput;
}

}  // namespace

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
    const bool is_group = groups_.is_kernel(unit);
    steps_.push_back({unit, is_group ? static_cast<uint32_t>(plan_.groups.size()) : Step::kNoGroup});
    if (is_group) RecordGroup(computation, groups_.group(unit));
  }
  plan_.computations.push_back({computation, root, plan_.arena.Copy<Step>(steps_)});
}

std::span<const InstructionRef> PlanWriter::Refs(std::span<const NodeId> nodes) {
  auto* const refs = plan_.arena.Allocate<InstructionRef>(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) std::construct_at(refs + i, plan_.graph[nodes[i]].ref);
  return {refs, nodes.size()};
}

std::optional<Emitter> PlanWriter::XlaEmitter(const OpenGroup& open, const GroupNodes& nodes,
                                              const KernelPlan& native) {
  const auto is_ours_alone = [](const KernelPart& each) { return each.emitter >= Emitter::kResident; };
  if (open.native->outcome->keeps_values || std::ranges::any_of(native.parts, is_ours_alone)) return std::nullopt;
  if (open.native->xla_emitter || native.parts.size() > 1) return open.native->xla_emitter;
  const Graph& graph = plan_.graph;
  if (std::ranges::any_of(nodes.members, [&](NodeId each) { return graph[each].native_only; })) return std::nullopt;
  nodes_.clear();
  groups_.CollectMembers(open.summary, nodes_);
  std::ranges::sort(nodes_);
  groups_.summarizer().Summarize(nodes_, nodes.roots, summary_);
  KernelPlan plan;
  return Match(graph, summary_, plan) && plan.emitter() == native.emitter() ? std::optional(plan.emitter())
                                                                            : std::nullopt;
}

void PlanWriter::RecordGroup(ComputationId computation, OpenGroup& open) {
  const Summary& summary = open.summary;
  const native::Outcome* outcome = open.native == nullptr ? nullptr : &native_.Settle(open);
  if (outcome == nullptr) groups_.CollectMembersAndViews(summary, nodes_);
  GroupNodes& nodes = plan_.group_nodes.emplace_back();
  nodes.members = plan_.arena.Copy<NodeId>(outcome == nullptr ? nodes_ : open.native->members);
  summary.ListInputs(nodes_);
  nodes.inputs = plan_.arena.Copy<NodeId>(nodes_);
  summary.ListRoots(nodes_);
  nodes.roots = plan_.arena.Copy<NodeId>(nodes_);

  Group& group = plan_.groups.emplace_back();
  group.computation_ = computation;
  group.members_ = Refs(nodes.members);
  group.inputs_ = Refs(nodes.inputs);
  group.roots_ = Refs(nodes.roots);
  if (outcome != nullptr && outcome->verdict) {
    group.kernel_ = outcome->PlanOf(plan_.graph, nodes);
    group.cost_ = outcome->cost;
    nodes.kind = KindOf(XlaEmitter(open, nodes, group.kernel_));
    return;
  }
  const bool is_xlas = outcome == nullptr || open.native->xla_emitter;
  if (!is_xlas || !Match(plan_.graph, summary, group.kernel_)) plan_.is_consistent = false;
  if (!plan_.is_consistent) return;
  group.cost_ = EstimateCost(plan_.graph, summary, group.kernel_);
  nodes.kind = group.kernel_.matcher.empty() ? KindOf(group.kernel_.emitter()) : FusionKind::kCustom;
}

}  // namespace hlofuse
