// Writes a plan into a copy of its module. An instruction keeps its name at its first place, and copies get new ones.
#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"

#include "hlofuse/fusion/plan.h"
#include "hlofuse/fusion/planner/plan_details.h"
#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/distinct.h"
#include "hlofuse/hlo/text/attribute_text.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

// The first word of a new fusion's name.
std::string_view KindInName(const KernelPlan& plan, FusionKind kind) {
  if (kind != FusionKind::kCustom) return kind == FusionKind::kLoop ? "loop" : "input";
  if (!plan.matcher.empty()) return "custom";
  return plan.parts.size() > 1 ? "horizontal" : Name(plan.emitter());
}

class Applier {
 public:
  Applier(const PlanShard& plan, std::span<const Group> groups, Module& module)
      : plan_(plan),
        groups_(groups),
        graph_(plan.graph),
        module_(module),
        outer_(module),
        inner_(module),
        places_(graph_.size()),
        kinds_{MakeAttribute(AttributeKey::kKind, static_cast<int64_t>(FusionKind::kLoop), module.arena()),
               MakeAttribute(AttributeKey::kKind, static_cast<int64_t>(FusionKind::kInput), module.arena()),
               MakeAttribute(AttributeKey::kKind, static_cast<int64_t>(FusionKind::kOutput), module.arena()),
               MakeAttribute(AttributeKey::kKind, static_cast<int64_t>(FusionKind::kCustom), module.arena())} {}

  void Rewrite(const ComputationSteps& planned, absl::FunctionRef<void(const PlanStep&, InstructionRef)> placed) {
    outer_.Reserve(planned.steps.size());
    // What stays outside the fusions has the first claim to its name.
    for (const Step& step : planned.steps) {
      if (const NodeId bare = BareNode(step)) places_[bare].name_taken = true;
    }
    for (const Step& step : planned.steps) {
      const InstructionRef next{planned.computation, InstructionId(outer_.size())};
      placed(step.group == Step::kNoGroup ? PlanStep{.instruction = graph_[step.node].ref}
                                          : PlanStep{.group = &groups_[step.group]},
             next);
      if (const NodeId bare = BareNode(step)) {
        AddBare(bare);
      } else {
        AddFusion(groups_[step.group], plan_.group_nodes[step.group]);
      }
    }
    IdVector<InstructionId, InstructionId> new_ids;
    for (const NodeId each : planned.nodes) new_ids.Add(each ? places_[each].value : InstructionId());
    module_.Renumber(planned.computation, new_ids);
    const Computation& old = module_[planned.computation];
    module_.Replace(planned.computation, outer_.Finish(old.name, places_[planned.root].value, old.attributes));
  }

 private:
  struct Place {
    InstructionId value;     // In the outer computation.
    InstructionId computer;  // There too: the fusion that holds the node, or the node itself.
    InstructionId inner;     // In the body being written.
    bool name_taken = false;
  };

  // The step's instruction if it needs no fusion around it.
  NodeId BareNode(const Step& step) const {
    if (step.group == Step::kNoGroup) return step.node;
    const GroupNodes& nodes = plan_.group_nodes[step.group];
    const NodeId first = nodes.members.front();
    // Only a fusion can say that our own emitters are to lower it.
    const bool needs_mark = nodes.kind == FusionKind::kCustom && groups_[step.group].kernel().matcher.empty();
    return nodes.members.size() == 1 && !needs_mark && !graph_[first].from_fusion ? first : NodeId();
  }

  std::span<const InstructionId> ControlPredecessors(std::span<const NodeId> members) {
    control_.clear();
    for (const NodeId member : members) {
      const auto found =
          graph_[member].has_control_edge ? plan_.control_predecessors.find(member) : plan_.control_predecessors.end();
      if (found == plan_.control_predecessors.end()) continue;
      for (const NodeId each : found->second) {
        if (!std::ranges::binary_search(members, each)) control_.push_back(places_[each].computer);
      }
    }
    SortDistinct(control_);
    return control_;
  }

  void AddBare(NodeId node) {
    Instruction instruction = *graph_[node].instruction;
    if (graph_[node].from_fusion) instruction.set_name(module_.FreshName(instruction.name()));
    operands_.clear();
    for (const Edge& each : graph_.edges(node)) operands_.push_back(places_[each.operand].value);
    places_[node].value = places_[node].computer = outer_.Add(instruction, operands_, ControlPredecessors({&node, 1}));
  }

  // Names in different bodies may be the same, so those from an old fusion are all replaced.
  std::string_view NameInBody(NodeId node) {
    const std::string_view name = graph_[node].instruction->name();
    return std::exchange(places_[node].name_taken, true) || graph_[node].from_fusion ? module_.FreshName(name) : name;
  }

  ComputationId AddBody(const GroupNodes& nodes) {
    for (size_t number = 0; number < nodes.inputs.size(); ++number) {
      Instruction parameter(Opcode::kParameter, graph_[nodes.inputs[number]].shape(), module_.FreshName("param"));
      parameter.set_parameter_number(number);
      places_[nodes.inputs[number]].inner = inner_.Add(parameter);
    }
    for (const NodeId member : nodes.members) {
      operands_.clear();
      for (const Edge& each : graph_.edges(member)) operands_.push_back(places_[each.operand].inner);
      // A scatter's array may be a parameter, though the body also computes it as a view.
      if (graph_[member].opcode == Opcode::kScatter) {
        const auto input = std::ranges::lower_bound(nodes.inputs, graph_.edges(member).front().operand);
        if (input != nodes.inputs.end() && *input == graph_.edges(member).front().operand)
          operands_.front() = InstructionId(static_cast<size_t>(input - nodes.inputs.begin()));
      }
      Instruction copy = *graph_[member].instruction;
      copy.set_name(NameInBody(member));
      places_[member].inner = inner_.Add(copy, operands_);
    }
    InstructionId root = places_[nodes.roots.front()].inner;
    if (nodes.roots.size() > 1) {
      operands_.clear();
      shapes_.clear();
      for (const NodeId each : nodes.roots) {
        operands_.push_back(places_[each].inner);
        shapes_.push_back(&graph_[each].shape());
      }
      root = inner_.Add({Opcode::kTuple, module_.TupleShape(shapes_), module_.FreshName("tuple")}, operands_);
    }
    return module_.Add(inner_.Finish(module_.FreshName("fused_computation"), root));
  }

  Attribute ConfigFor(std::string_view backend_kind) {
    return {AttributeKey::kBackendConfig, module_.arena().Copy(FusionConfigFor(backend_kind))};
  }

  // A fusion that only grew stays the one that the user knows. A new one is described by its hero.
  Instruction DescribeFusion(const Group& group, const GroupNodes& nodes, ComputationId body) {
    const Instruction& hero = module_[group.kernel().parts.front().hero];
    const auto former = graph_[nodes.roots.back()].from_fusion ? plan_.former_fusions.find(nodes.roots.back())
                                                               : plan_.former_fusions.end();
    const std::string& matcher = group.kernel().matcher;
    const bool is_former = matcher.empty() && former != plan_.former_fusions.end() &&
                           &former->second->shape() == &module_[body].result_shape() &&
                           reused_.insert(former->second).second;
    const bool is_custom = nodes.kind == FusionKind::kCustom;
    const bool has_new_config = is_custom || (is_former && former->second->fusion_kind() == FusionKind::kCustom);
    attributes_ = {kinds_[static_cast<size_t>(nodes.kind)], MakeAttribute(AttributeKey::kCalls, body, module_.arena())};
    for (const Attribute& each : (is_former ? *former->second : hero).attributes()) {
      const AttributeKey key = each.key();
      const bool is_replaced = key == AttributeKey::kKind || key == AttributeKey::kCalls ||
                               (key == AttributeKey::kBackendConfig && has_new_config);
      if (is_former ? !is_replaced : key == AttributeKey::kMetadata) attributes_.push_back(each);
    }
    stem_ = KindInName(group.kernel(), nodes.kind);
    if (is_custom) attributes_.push_back(ConfigFor(matcher.empty() ? Concat(kNativeKindPrefix, stem_) : matcher));
    stem_ += '_';
    stem_ += Name(hero.opcode());
    stem_ += "_fusion";
    std::ranges::replace(stem_, '-', '_');
    return {Opcode::kFusion, module_[body].result_shape(),
            is_former ? former->second->name() : module_.FreshName(stem_),
            module_.arena().Copy<Attribute>(attributes_)};
  }

  void AddFusion(const Group& group, const GroupNodes& nodes) {
    const Instruction instruction = DescribeFusion(group, nodes, AddBody(nodes));
    operands_.clear();
    for (const NodeId each : nodes.inputs) operands_.push_back(places_[each].value);
    const InstructionId fusion = outer_.Add(instruction, operands_, ControlPredecessors(nodes.members));
    for (const NodeId each : nodes.members) places_[each].computer = fusion;
    for (size_t index = 0; index < nodes.roots.size(); ++index) {
      const NodeId root = nodes.roots[index];
      places_[root].value = nodes.roots.size() == 1 ? fusion : AddElement(fusion, index, graph_[root].shape());
    }
  }

  InstructionId AddElement(InstructionId fusion, size_t index, const Shape& shape) {
    while (indices_.size() <= index) {
      const Attribute attribute = MakeAttribute(AttributeKey::kIndex, std::ssize(indices_), module_.arena());
      indices_.emplace_back(module_.arena().Copy<Attribute>({&attribute, 1}));
    }
    return outer_.Add({Opcode::kGetTupleElement, shape, module_.FreshName("get-tuple-element"), indices_[index]},
                      {fusion});
  }

  const PlanShard& plan_;
  std::span<const Group> groups_;
  const Graph& graph_;
  Module& module_;
  ComputationWriter outer_;
  ComputationWriter inner_;
  IdVector<NodeId, Place> places_;
  std::array<Attribute, 4> kinds_;  // By FusionKind.
  std::vector<Attributes> indices_;
  absl::flat_hash_set<const Instruction*> reused_;
  std::vector<InstructionId> operands_;
  std::vector<InstructionId> control_;
  std::vector<const Shape*> shapes_;
  std::vector<Attribute> attributes_;
  std::string stem_;
};

// The order of the new instructions is valid, but it is not the schedule that the compiler chose.
void DropSchedule(Module& module) {
  const Attributes old = module.header().attributes;
  std::vector<Attribute> kept(old.begin(), old.end());
  std::erase_if(kept, [](const Attribute& each) { return each.key() == AttributeKey::kIsScheduled; });
  module.mutable_header().attributes = module.arena().Copy<Attribute>(kept);
}

}  // namespace

Module ApplySteps(const Module& module, const Plan& plan,
                  absl::FunctionRef<void(const PlanStep&, InstructionRef)> placed) {
  Module fused = module;
  std::span<const Group> groups = plan.groups();
  for (const std::unique_ptr<PlanShard>& shard : plan.details().shards) {
    Applier applier(*shard, groups, fused);
    for (const ComputationSteps& each : shard->computations) applier.Rewrite(each, placed);
    groups = groups.subspan(shard->group_nodes.size());
  }
  fused.RemoveUnreachableComputations();
  DropSchedule(fused);
  return fused;
}

Module Apply(const Module& module, const Plan& plan) {
  return ApplySteps(module, plan, [](const PlanStep&, InstructionRef) {});
}

Module Apply(const Module& module, const Plan& plan, std::vector<InstructionRef>& launches) {
  launches.assign(plan.groups().size(), {});
  return ApplySteps(module, plan, [&](const PlanStep& step, InstructionRef place) {
    if (step.group != nullptr) launches[static_cast<size_t>(step.group - plan.groups().data())] = place;
  });
}

}  // namespace hlofuse
