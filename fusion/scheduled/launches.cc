// Plans a defused segment, and goes through the result step by step to see that no array is read after it is gone.

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

#include "hlofuse/fusion/native/group_matcher.h"
#include "hlofuse/fusion/native/overwrite.h"
#include "hlofuse/fusion/scheduled/segment_plan.h"
#include "hlofuse/fusion/tuning.h"
#include "hlofuse/hlo/distinct.h"

namespace hlofuse::scheduled {
namespace {

class LaunchLister {
 public:
  LaunchLister(const PlanningContext& context, const Defused& defused, const PlanShard& shard, XlaKernels& kernels)
      : context_(context),
        defused_(defused),
        shard_(shard),
        kernels_(kernels),
        matcher_(shard.graph),
        arrays_(defused.origins.size()) {
    for (const auto& [old, writer] : defused.constraints.overwrites) overwritten_[writer].push_back(old);
  }

  std::optional<SegmentPlan> Run(const Segment& segment) && {
    plan_.segment = segment;
    for (const Step& each : shard_.computations.front().steps) {
      if (each.group == Step::kNoGroup) {
        AddInstruction(IdOf(each.node));
      } else {
        AddLaunch(shard_.group_nodes[each.group]);
      }
      if (is_stuck_) break;
    }
    return is_sound_ ? std::optional(std::move(plan_)) : std::nullopt;
  }

 private:
  InstructionId IdOf(NodeId node) const { return shard_.graph[node].ref.instruction; }

  void Blame(std::span<const InstructionId> culprits, KeepReason reason) {
    is_sound_ = false;
    for (const InstructionId each : culprits) {
      if (kernels_[each].is_candidate()) kernels_[each].kept = reason;
    }
  }

  ArrayId NewArray(ValueId value) {
    overwriters_.Add({});
    return plan_.arrays.Add({value, plan_.steps.size()});
  }

  // Returns whether the array is still there.
  bool Read(ArrayId array) {
    plan_.arrays[array].last_read = plan_.steps.size();
    if (!overwriters_[array]) return true;
    const SegmentStep& overwriter = plan_.steps[*overwriters_[array]];
    Blame(overwriter.launch ? overwriter.launch->replaced : std::span<const InstructionId>(), KeepReason::kBuffers);
    return false;
  }

  void AddInstruction(InstructionId node) {
    const Instruction& instruction = defused_.computation[node];
    const Defused::Origin& origin = defused_.origins[node];
    if (origin.kind == Defused::Kind::kGiven) {
      arrays_[node] = NewArray(origin.value);
    } else if (origin.kind != Defused::Kind::kOp) {
      for (const InstructionId each : instruction.operands()) {
        if (arrays_[each]) Read(arrays_[each]);
      }
      if (origin.kind == Defused::Kind::kEnd) return;
      for (const InstructionId old : overwritten_[node]) Overwrite(old, {});
      plan_.steps.push_back({origin.instruction});
    } else if (instruction.opcode() == Opcode::kBitcast) {
      arrays_[node] = arrays_[instruction.operand(0)];
    } else if (instruction.opcode() == Opcode::kGetTupleElement) {
      arrays_[node] = ArrayId(arrays_[instruction.operand(0)].index() + instruction.tuple_index());
      plan_.arrays[arrays_[node]].value = origin.value;
    } else {
      Blame({&origin.instruction, 1}, KeepReason::kNoEmitter);
      is_stuck_ = true;
    }
  }

  void Overwrite(InstructionId old, std::span<const InstructionId> writers) {
    if (!arrays_[old]) return Blame(writers, KeepReason::kBuffers);
    overwriters_[arrays_[old]] = plan_.steps.size();
  }

  std::vector<InstructionId> KernelsOf(const GroupNodes& nodes) const {
    std::vector<InstructionId> kernels;
    for (const NodeId each : nodes.members) {
      if (shard_.graph[each].role != Role::kView || std::ranges::binary_search(nodes.roots, each))
        kernels.push_back(defused_.origins[IdOf(each)].instruction);
    }
    SortDistinct(kernels);
    for (size_t at = kernels.size(); at-- > 0;) {
      if (const auto views = defused_.absorbed.find(kernels[at]); views != defused_.absorbed.end())
        kernels.insert(kernels.end(), views->second.begin(), views->second.end());
    }
    SortDistinct(kernels);
    return kernels;
  }

  // Sees to it that the result may go where XLA will put it.
  bool PlaceResult(InstructionId root, size_t result, const Launch& launch, native::Blueprint& blueprint) {
    const native::Body& body = matcher_.body();
    ArrayId replaced;
    if (const std::vector<InstructionId>& olds = overwritten_[root]; !olds.empty()) {
      replaced = arrays_[olds.front()];
      const auto input = static_cast<size_t>(std::ranges::find(launch.inputs, replaced) - launch.inputs.begin());
      const bool fits = input == launch.inputs.size() ? !blueprint.overwritten[result]
                                                      : TryOverwrite(body, body.arguments()[input], result, blueprint);
      if (!replaced || !fits) return false;
    } else if (const native::OpId updated = blueprint.overwritten[result]) {
      replaced = launch.inputs[body[updated].number];
      if (plan_.arrays[replaced].value) return false;
    }
    if (!replaced) return true;
    overwriters_[replaced] = plan_.steps.size();
    return std::ranges::count(launch.inputs, replaced) <= 1;
  }

  // Kernels share their views, whose places would make equal bodies differ. Here each comes just before its first use.
  std::vector<NodeId> InOrderOfUse(std::span<const NodeId> members, std::span<const NodeId> roots) const {
    std::vector<NodeId> order;
    absl::flat_hash_set<NodeId> waiting;
    const auto place = [&](const auto& self, NodeId node) -> void {
      for (const Edge& each : shard_.graph.edges(node)) {
        if (waiting.erase(each.operand) > 0) self(self, each.operand);
      }
      order.push_back(node);
    };
    for (const NodeId each : members) {
      if (shard_.graph[each].role == Role::kView && !std::ranges::binary_search(roots, each)) {
        waiting.insert(each);
      } else {
        place(place, each);
      }
    }
    return order;
  }

  void AddLaunch(const GroupNodes& nodes) {
    Launch launch{.replaced = KernelsOf(nodes)};
    native::Matched matched;
    if (!matcher_.MatchInFull({InOrderOfUse(nodes.members, nodes.roots), nodes.inputs, nodes.roots}, matched)) {
      is_stuck_ = true;
      return Blame(launch.replaced, KeepReason::kNoEmitter);
    }
    bool is_safe = true;
    for (const NodeId each : nodes.inputs) is_safe &= Read(launch.inputs.emplace_back(arrays_[IdOf(each)]));
    std::vector<ArrayId> firsts;
    for (const NodeId each : nodes.roots) {
      is_safe &= PlaceResult(IdOf(each), launch.results.size(), launch, matched.blueprint);
      firsts.push_back(launch.results.emplace_back(NewArray(defused_.origins[IdOf(each)].value)));
      for (size_t more = 1; more < shard_.graph[each].shape().elements.size(); ++more)
        launch.results.push_back(NewArray({}));
    }
    for (size_t at = 0; at < firsts.size(); ++at) arrays_[IdOf(nodes.roots[at])] = firsts[at];
    if (!is_safe) Blame(launch.replaced, KeepReason::kBuffers);
    launch.lowering = context_.matcher.AddLowering(matcher_.body(), matched);
    launch.plan = std::move(matched.plan);
    launch.cost = matched.cost;
    plan_.steps.push_back({{}, std::move(launch)});
  }

  const PlanningContext& context_;
  const Defused& defused_;
  const PlanShard& shard_;
  XlaKernels& kernels_;
  native::GroupMatcher matcher_;
  SegmentPlan plan_;
  IdVector<InstructionId, ArrayId> arrays_;  // By node. Of a variadic op, the first.
  IdVector<ArrayId, std::optional<size_t>> overwriters_;
  absl::flat_hash_map<InstructionId, std::vector<InstructionId>> overwritten_;
  bool is_sound_ = true;
  bool is_stuck_ = false;  // A step's results are missing, so nothing more can be judged.
};

}  // namespace

std::optional<SegmentPlan> PlanLaunches(const PlanningContext& context, const Segment& segment, const Defused& defused,
                                        ComputationId slot, bool horizontal, XlaKernels& kernels) {
  context.module.Replace(slot, defused.computation);
  PlanShard shard(context.module, context.target);
  shard.graph.TakeBareDots();
  shard.constraints = defused.constraints;
  PlanComputations({&slot, 1}, {.horizontal = horizontal}, shard);
  return LaunchLister(context, defused, shard, kernels).Run(segment);
}

void ReuseDyingInputs(const PlanningContext& context, SegmentPlan& plan) {
  const Buffers& buffers = context.buffers;
  const Time end = buffers.site({plan.segment.computation, InstructionId(plan.segment.end - 1)}).end;
  const auto is_temporary = [&](ValueId id) {
    if (!id) return true;
    const Value& value = buffers.values[id];
    return !buffers.SharesBuffer(id) && !buffers.BufferOf(id).is_read_only() && value.last_read <= end &&
           value.definer.computation == plan.segment.computation;
  };
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    if (!plan.steps[step].launch) continue;
    Launch& launch = *plan.steps[step].launch;
    const native::Body& body = launch.lowering->body;
    for (size_t input = 0; input < launch.inputs.size(); ++input) {
      const PlannedArray& array = plan.arrays[launch.inputs[input]];
      const native::OpId op = body.arguments()[input];
      if (array.last_read != step || !is_temporary(array.value) ||
          body[op].shape->byte_size < kTuning.least_reused_bytes ||
          std::ranges::count(launch.inputs, launch.inputs[input]) > 1) {
        continue;
      }
      for (size_t result = 0; result < launch.results.size(); ++result) {
        const ValueId value = plan.arrays[launch.results[result]].value;
        if ((!value || !buffers.SharesBuffer(value)) && TryOverwrite(body, op, result, launch.lowering->blueprint))
          break;
      }
    }
  }
}

}  // namespace hlofuse::scheduled
