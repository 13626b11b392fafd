#include "tests/support/plan_checks.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_join.h"

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/fusibility.h"
#include "hlofuse/fusion/xla/predicates/hero_search.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/data_movement.h"
#include "hlofuse/hlo/effects.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

// Gives equal values equal numbers, however they are grouped into fusions and calls.
class ValueNumbers {
 public:
  struct Run {
    int result = 0;
    std::multiset<int> effects;
    std::vector<std::set<int>> computes;  // For each instruction of the computation.
  };

  Run Evaluate(const Module& module, const Computation& computation, const std::vector<int>& arguments) {
    Run run;
    std::vector<int> values;
    for (const Instruction& each : computation.instructions) {
      std::vector<int> operands;
      for (const InstructionId id : each.operands()) operands.push_back(values[id.index()]);
      std::set<int>& computes = run.computes.emplace_back();
      if (each.opcode() == Opcode::kParameter && !arguments.empty()) {
        values.push_back(arguments[each.parameter_number()]);
      } else if (each.opcode() == Opcode::kFusion || each.opcode() == Opcode::kCall) {
        const bool is_call = each.opcode() == Opcode::kCall;
        const Run inner = Evaluate(module, module[is_call ? each.to_apply() : each.fused_computation()], operands);
        run.effects.insert(inner.effects.begin(), inner.effects.end());
        for (const std::set<int>& held : inner.computes) computes.insert(held.begin(), held.end());
        values.push_back(inner.result);
      } else if (each.opcode() == Opcode::kGetTupleElement && tuples_.contains(operands.front())) {
        values.push_back(tuples_[operands.front()][each.tuple_index()]);
      } else {
        values.push_back(Number(module, each, operands));
        computes.insert(values.back());
        if (HasOwnSideEffect(each)) run.effects.insert(values.back());
      }
    }
    run.result = values[computation.root.index()];
    return run;
  }

 private:
  int Number(const Module& module, const Instruction& instruction, std::vector<int> operands) {
    const Opcode opcode = instruction.opcode();
    if (opcode == Opcode::kAdd || opcode == Opcode::kMultiply || opcode == Opcode::kMaximum)
      std::ranges::sort(operands);
    std::string key = Concat(Name(opcode), instruction.shape().text, instruction.parameter_number(), ":",
                             absl::StrJoin(operands, ","));
    for (const Attribute& each : instruction.attributes()) key += IsDebugInfo(each.key()) ? "" : each.text();
    instruction.ForEachCallee([&](ComputationId id) { key += Concat("@", Evaluate(module, module[id], {}).result); });
    const int number = numbers_.emplace(key, static_cast<int>(numbers_.size())).first->second;
    if (opcode == Opcode::kTuple) tuples_[number] = operands;
    return number;
  }

  std::map<std::string, int> numbers_;
  std::map<int, std::vector<int>> tuples_;
};

// The outside value that an instruction of the body is, behind any bitcasts; nothing if the body computes it.
std::optional<InstructionView> OutsideValue(InstructionView fusion, InstructionView inner) {
  inner = BehindBitcasts(inner);
  return inner->opcode() == Opcode::kParameter ? std::optional(fusion.operand(inner->parameter_number()))
                                               : std::nullopt;
}

std::string CheckUpdate(InstructionView fusion, InstructionView update) {
  const std::optional<InstructionView> buffer = OutsideValue(fusion, update.operand(0));
  const bool is_scatter = update->opcode() == Opcode::kScatter;
  if (is_scatter && update.operand(0)->opcode() != Opcode::kParameter) return "a scatter's array is not a parameter";
  for (const InstructionId id : fusion.body().ids()) {
    const InstructionView each = update.sibling(id);
    for (size_t i = each == update ? 1 : 0; buffer && i < each->operands().size(); ++i) {
      if (each->opcode() == Opcode::kBitcast || OutsideValue(fusion, each.operand(i)) != buffer) continue;
      const bool slices = each->opcode() == Opcode::kSlice || each->opcode() == Opcode::kDynamicSlice;
      if (is_scatter || !slices || each->shape().element_count != update.operand_shape(1).element_count) {
        return Concat(each->name(), " reads the updated buffer");
      }
    }
  }
  return "";
}

std::string CheckFusion(InstructionView fusion, const Device& device) {
  const InstructionView root = fusion.fused_root();
  for (const InstructionId id : fusion.body().ids()) {
    const InstructionView each = root.sibling(id);
    const bool root_only = each->opcode() == Opcode::kTuple || each->opcode() == Opcode::kScatter;
    if (root_only ? each != root : each->opcode() != Opcode::kParameter && !IsEmittable(each)) {
      return Concat(each->name(), " cannot be computed here");
    }
  }
  const std::vector<InstructionView> roots = FusionRoots(fusion, TupleElements::kAreRoots);
  if (fusion->operands().size() + roots.size() > 129) return "too many buffers";
  const InstructionView nothing = fusion.sibling(fusion.computation().parameters.front());
  if (const Verdict budget = FusionFitsInBudget(fusion, nothing, device);
      !budget && budget.reason != Reason::kTooManyBuffers) {
    return budget.Message();
  }
  const Emitter emitter = GetEmitterFusionKind(fusion, device);
  if ((emitter == Emitter::kLoop) != (fusion->fusion_kind() == FusionKind::kLoop))
    return "its kind is not its emitter's";
  const InstructionView lead = GetRealHeroForMultiOutputFusion(fusion, device);
  const Shape& loop =
      emitter == Emitter::kReduction || emitter == Emitter::kTranspose ? lead.operand_shape(0) : lead->shape();
  for (const InstructionView each : roots) {
    if (each->opcode() == Opcode::kDynamicUpdateSlice || each->opcode() == Opcode::kScatter) {
      return roots.size() > 1 ? "an update is one output of several" : CheckUpdate(fusion, each);
    }
    const InstructionView hero = FindNonTrivialHero(each);
    const bool reduces = static_cast<bool>(IsRealReductionHero(each, hero, device));
    const bool transposes = GetDescriptionForTiledTransposeEmitter(hero).has_value();
    if ((reduces && emitter != Emitter::kReduction) || (transposes && emitter != Emitter::kTranspose))
      return "its heroes conflict";
    if (!BitcastCompatible(reduces || transposes ? hero.operand_shape(0) : each->shape(), loop))
      return "its roots differ in size";
  }
  return "";
}

}  // namespace

std::vector<std::string> FindChanges(const Module& before, const Module& after) {
  ValueNumbers numbers;
  const Computation& old_entry = before[before.entry()];
  const Computation& new_entry = after[after.entry()];
  const ValueNumbers::Run old_run = numbers.Evaluate(before, old_entry, {});
  const ValueNumbers::Run new_run = numbers.Evaluate(after, new_entry, {});
  std::vector<std::string> changes;
  if (old_run.result != new_run.result) changes.emplace_back("the result differs");
  if (old_run.effects != new_run.effects) changes.emplace_back("the side effects differ");

  // What is certain to have been computed once each instruction has run.
  std::vector<std::set<int>> done = new_run.computes;
  for (const InstructionId id : new_entry.ids()) {
    for (const InstructionId each : new_entry[id].predecessors())
      done[id.index()].insert(done[each.index()].begin(), done[each.index()].end());
  }
  for (const InstructionId later : old_entry.ids()) {
    for (const InstructionId earlier : old_entry[later].control_predecessors()) {
      const auto waits = [&](int value) {
        for (size_t at = 0; at < done.size(); ++at) {
          if (new_run.computes[at].contains(value) &&
              std::ranges::includes(done[at], old_run.computes[earlier.index()]))
            return true;
        }
        return false;
      };
      if (!std::ranges::all_of(old_run.computes[later.index()], waits)) {
        changes.push_back(Concat(old_entry[later].name(), " no longer waits for ", old_entry[earlier].name()));
      }
    }
  }
  return changes;
}

std::vector<std::string> FindIllegalFusions(const Module& module, const Device& device) {
  std::vector<std::string> problems;
  for (const InstructionId id : module[module.entry()].ids()) {
    const InstructionView each(module, {module.entry(), id});
    const std::string problem = each.is_fusion() && !IsNativeFusion(*each) ? CheckFusion(each, device) : "";
    if (!problem.empty()) problems.push_back(Concat(each->name(), ": ", problem));
  }
  return problems;
}

}  // namespace hlofuse
