// Explains a plan by applying it, asking about the kernels, and putting the answer in the terms of the planned module.
#include <algorithm>
#include <map>
#include <vector>

#include "hlofuse/fusion/explain.h"
#include "hlofuse/fusion/planner/plan_details.h"

namespace hlofuse {
namespace {

struct PlacedStep {
  PlanStep step;
  InstructionRef place;  // In the fused module.

  bool Computes(InstructionRef value) const {
    return step.group == nullptr ? step.instruction == value : std::ranges::count(step.group->members(), value) > 0;
  }
  bool Writes(InstructionRef value) const {
    return step.group == nullptr ? step.instruction == value : std::ranges::count(step.group->roots(), value) > 0;
  }
  bool Reads(InstructionRef value) const {
    return step.group != nullptr && std::ranges::count(step.group->inputs(), value) > 0;
  }
};

// A plan has the body of a fusion that it opened, but not the fusion, nor what took its results apart.
InstructionRef AsPlanned(InstructionView value, std::span<const PlacedStep> steps) {
  const auto is_planned = [&](InstructionView each) {
    return std::ranges::any_of(steps, [&](const PlacedStep& step) { return step.Computes(each.ref()); });
  };
  if (is_planned(value)) return value.ref();
  const bool is_element = value->opcode() == Opcode::kGetTupleElement;
  const InstructionView fusion = is_element ? value.operand(0) : value;
  if (!fusion.is_fusion()) return value.ref();
  InstructionView root = fusion.fused_root();
  if (root->opcode() == Opcode::kTuple && !root->operands().empty())
    root = root.operand(is_element ? value->tuple_index() : 0);
  while (root->opcode() == Opcode::kBitcast) root = root.operand(0);
  return is_planned(root) ? root.ref() : value.ref();
}

// Of the steps that compute a copied value, the one that has most to do with `other`. Null if there is none.
const PlacedStep* StepFor(InstructionRef value, InstructionRef other, std::span<const PlacedStep> steps) {
  const auto rank = [&](const PlacedStep& each) {
    return !each.Computes(value) ? 0 : each.Computes(other) ? 4 : each.Reads(other) ? 3 : each.Writes(value) ? 2 : 1;
  };
  const auto best = std::ranges::max_element(steps, {}, rank);
  return best == steps.end() || rank(*best) == 0 ? nullptr : &*best;
}

}  // namespace

Explanation Explain(const Module& module, const Plan& plan, InstructionRef a, InstructionRef b) {
  std::vector<PlacedStep> steps;
  const Module fused =
      ApplySteps(module, plan, [&](const PlanStep& step, InstructionRef place) { steps.push_back({step, place}); });
  a = AsPlanned({module, a}, steps);
  b = AsPlanned({module, b}, steps);
  const PlacedStep* first = StepFor(a, b, steps);
  const PlacedStep* second = StepFor(b, a, steps);
  if (first == nullptr || second == nullptr)
    return {Refuse(a.computation == b.computation ? Reason::kOffLimits : Reason::kDifferentComputations), {}};
  if (first == second) return {Allow(), {}};

  const Target& target = plan.details().shards.front()->graph.target();
  const Explanation why =
      Explain(fused, target, ListKernels(fused, target), {}, first->place, second->place, plan.details().forbidden);

  Explanation planned{why.verdict, {}};
  // A fusion's tuple shape would not outlive the fused module.
  for (const Shape*& each : planned.verdict.shapes) {
    if (each != nullptr && module.FindShape(each->text) != each) each = &each->first_array();
  }
  std::map<InstructionRef, InstructionRef> names;
  for (const PlacedStep& each : steps)
    names[each.place] = each.step.group == nullptr ? each.step.instruction : each.step.group->roots().back();
  for (const InstructionRef each : why.path) {
    if (const auto found = names.find(each); found != names.end()) planned.path.push_back(found->second);
  }
  return planned;
}

}  // namespace hlofuse
