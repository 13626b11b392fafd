#include "hlofuse/fusion/native/lower_group.h"

#include <functional>
#include <utility>

#include "hlofuse/fusion/native/group_matcher.h"
#include "hlofuse/fusion/native/kernel_matcher.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::native {

absl::StatusOr<PlannedGroup> FindGroup(const Plan& plan, const Group& group) {
  const std::span<const Group> groups = plan.groups();
  if (std::less<>()(&group, groups.data()) || !std::less<>()(&group, groups.data() + groups.size()))
    return InvalidInput("the group is not among the plan's groups(), and a copy of one will not do");
  auto number = static_cast<size_t>(&group - groups.data());
  auto shard = plan.details().shards.begin();
  for (; number >= (*shard)->group_nodes.size(); ++shard) number -= (*shard)->group_nodes.size();
  return PlannedGroup{(*shard)->graph, (*shard)->group_nodes[number]};
}

absl::StatusOr<KernelPlan> LowerGroup(const PlannedGroup& group) {
  const auto& [graph, nodes] = group;
  OpCosts costs(graph.module(), graph.device(), Emitters::kNative);
  for (const NodeId each : nodes.members) {
    if (graph[each].opcode != Opcode::kGetTupleElement && !costs.Flops(graph.view(each)))
      return InvalidInput("no emitter of ours takes '", graph.view(each)->name(), "', a ", Name(graph[each].opcode));
  }
  GroupMatcher matcher(graph);
  Matched matched;
  if (const Verdict verdict = matcher.MatchInFull(nodes, matched); !verdict)
    return InvalidInput("no emitter takes '", graph.view(nodes.roots.front())->name(), "': ", verdict.Message());
  KernelMatcher(graph.module(), graph.device()).AddLowering(matcher.body(), matched);
  return std::move(matched.plan);
}

}  // namespace hlofuse::native
