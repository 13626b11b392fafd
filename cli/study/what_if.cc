#include "cli/study/what_if.h"

#include <array>
#include <utility>
#include <vector>

#include "cli/device_choice.h"
#include "cli/study/answer.h"
#include "cli/study/lookup.h"
#include "cli/study/preparation.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

// The planner's input, with no fusion of XLA's left to stand in the way.
absl::StatusOr<Module> Unfused(const Study& study, const Target& target) {
  Module module = study.original;
  const absl::Status status =
      study.stage == Stage::kOptimized ? Defuse(module) : PrepareForPricing(module, study.stage, target).status();
  if (!status.ok()) return status;
  return module;
}

absl::StatusOr<Totals> TotalsWhenFused(absl::StatusOr<Module> module, const Target& target,
                                       const PlanOptions& planning) {
  if (module.ok()) module = Fuse(*std::move(module), target, planning);
  if (!module.ok()) return module.status();
  return TotalsOf(*module, target);
}

// The planner can go on from the fusions that it finds, or start afresh. Neither always wins.
absl::StatusOr<Alternative> BestReplan(const Study& study, const Target& target) {
  const absl::StatusOr<Totals> afresh = TotalsWhenFused(Unfused(study, target), target, study.planning);
  if (!afresh.ok()) return afresh.status();
  const absl::StatusOr<Totals> going_on = TotalsWhenFused(study.original, target, study.planning);
  if (!going_on.ok()) return going_on.status();
  if (going_on->time_us <= afresh->time_us) return Alternative{"after hlofuse fuse", *going_on};
  return Alternative{"after hlofuse opt --passes defuse,fuse", *afresh};
}

absl::StatusOr<Alternative> Compare(const Study& study, const std::string& what) {
  const bool names_emitters = what == "xla" || what == "native";
  const absl::StatusOr<Device> device = names_emitters ? study.target.device() : ChooseDevice({.device = what});
  if (!device.ok()) return device.status();
  if (absl::Status status = CheckCanPlanFor(*device); !status.ok()) return status;
  const Target target(*device, !names_emitters ? study.target.emitters()
                               : what == "xla" ? Emitters::kXla
                                               : Emitters::kNative);
  const std::string label = names_emitters ? Concat("with ", what, " emitters") : Concat("on ", device->name);
  if (!study.planned && !names_emitters) return Alternative{label, TotalsOf(study.module, target)};
  const absl::StatusOr<Totals> totals = TotalsWhenFused(Unfused(study, target), target, study.planning);
  if (!totals.ok()) return totals.status();
  return Alternative{label, *totals};
}

struct Directive {
  bool forces;
  std::string label;
  std::array<Offsets, 2> sides;
};

absl::StatusOr<std::vector<Directive>> ReadDirectives(const Study& study, const Options& options) {
  const Lookup lookup(study.original, study.module);
  std::vector<Directive> directives;
  for (const bool forces : {true, false}) {
    for (const auto& [a, b] : forces ? options.forced : options.forbidden) {
      Directive& directive =
          directives.emplace_back(Directive{forces, Concat(forces ? "--force " : "--forbid ", a, " ", b), {}});
      for (const size_t side : {0, 1}) {
        const std::string& query = side == 0 ? a : b;
        const absl::StatusOr<Selection> selection = lookup.Find(query);
        if (!selection.ok()) return selection.status();
        for (const Place& each : selection->places) {
          const Instruction& instruction = study.module[each.instruction];
          if (IsOperation(instruction)) directive.sides[side].insert(instruction.source_offset());
        }
        if (directive.sides[side].empty()) {
          return InvalidInput("'", Printable(query),
                              "' does no work of its own, so it cannot be forced or forbidden; "
                              "name the op before or after it");
        }
      }
    }
  }
  return directives;
}

NamedPair NamesIn(const Module& module, const Directive& directive) {
  NamedPair pair;
  for (const ComputationId id : module.computations()) {
    for (const Instruction& each : module[id].instructions) {
      if (directive.sides[0].contains(each.source_offset())) pair.first.emplace_back(each.name());
      if (directive.sides[1].contains(each.source_offset())) pair.second.emplace_back(each.name());
    }
  }
  return pair;
}

// A rule can refuse a forced merge, and the user should hear which.
void NoteOutcomes(Study& study, const std::vector<Directive>& directives) {
  const Lookup lookup(study.original, study.module);
  const Audit audit = AuditKernels(study.module, study.target, study.list, study.forbidden);
  for (const Directive& directive : directives) {
    const Selection a{lookup.PlacesAt(directive.sides[0]), {}};
    const Selection b{lookup.PlacesAt(directive.sides[1]), {}};
    if (a.places.empty() || b.places.empty()) {
      study.notes.push_back(
          Concat(directive.label, " had no effect: one of them repeats an earlier instruction; name that"));
      continue;
    }
    const WhyAnswer answer = AnswerWhy(study, audit, a, b);
    const Verdict& verdict = answer.explanation.verdict;
    if (answer.fused() == directive.forces) {
      study.notes.push_back(Concat(directive.label, " holds in this plan"));
    } else if (directive.forces) {
      study.notes.push_back(Concat(directive.label, " is refused (", Code(verdict.reason), "): ", verdict.Message()));
    } else {
      study.notes.push_back(
          Concat(directive.label, " does not hold: they are one op, or in a fusion that cannot be undone"));
    }
  }
}

}  // namespace

absl::Status ApplyConstraints(Study& study, const Options& options) {
  if (options.forced.empty() && options.forbidden.empty()) return absl::OkStatus();
  const absl::StatusOr<std::vector<Directive>> directives = ReadDirectives(study, options);
  if (!directives.ok()) return directives.status();
  absl::StatusOr<Module> module = Unfused(study, study.target);
  const absl::StatusOr<Totals> free = TotalsWhenFused(module, study.target, study.planning);
  if (!free.ok()) return free.status();
  if (!study.planned) study.alternatives.push_back({"as the module stands", study.totals()});
  study.alternatives.push_back({"with nothing forced or forbidden", *free});

  for (const Directive& each : *directives)
    (each.forces ? study.planning.forced : study.planning.forbidden).push_back(NamesIn(*module, each));
  module = Fuse(*std::move(module), study.target, study.planning);
  if (!module.ok()) return module.status();
  study.module = *std::move(module);
  study.planned = true;
  study.Price();
  for (const Directive& each : *directives) {
    if (!each.forces) study.forbidden.push_back(NamesIn(study.module, each));
  }
  NoteOutcomes(study, *directives);
  return absl::OkStatus();
}

absl::Status AddAlternatives(Study& study, const Options& options) {
  if (!study.planned) {
    // The audit is worth having without it.
    if (const absl::StatusOr<Alternative> replan = BestReplan(study, study.target); replan.ok()) {
      study.alternatives.push_back(*replan);
    } else {
      study.notes.push_back(Concat("hlofuse cannot plan it: ", replan.status().message()));
    }
  }
  for (const std::string& each : options.compared) {
    const absl::StatusOr<Alternative> alternative = Compare(study, each);
    if (!alternative.ok()) return alternative.status();
    study.alternatives.push_back(*alternative);
  }
  return absl::OkStatus();
}

}  // namespace hlofuse::cli
