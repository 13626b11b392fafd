#include "tests/support/directives.h"

#include <functional>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include "hlofuse/fusion/explain.h"
#include "hlofuse/fusion/fusibility.h"
#include "hlofuse/fusion/kernels.h"
#include "hlofuse/fusion/memory.h"
#include "hlofuse/fusion/native/blueprint_text.h"
#include "hlofuse/fusion/pipeline.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/fusion/planner/moves.h"
#include "hlofuse/fusion/planner/vertical.h"
#include "hlofuse/fusion/prepare.h"
#include "hlofuse/fusion/scheduled/replan.h"
#include "hlofuse/fusion/xla/predicates/in_place.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verifier.h"
#include "tests/support/modules.h"

namespace hlofuse {
namespace {

constexpr std::string_view kDirectivePrefix = "// > ";

void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

std::string Describe(const Verdict& verdict) {
  return verdict ? "yes" : Concat(Code(verdict.reason), ": ", verdict.Message());
}

std::string Names(const Module& module, std::span<const InstructionRef> refs) {
  return absl::StrJoin(refs, " ", [&](std::string* out, InstructionRef ref) { *out += module[ref].name(); });
}

std::string DescribePlan(const Module& module, const Target& target, const PlanOptions& options = {}) {
  std::string text;
  const Plan plan = PlanFusion(module, target, options).value();
  for (const Group& each : plan.groups()) {
    const auto name = [](std::string* out, const KernelPart& part) { *out += Name(part.emitter); };
    text += Concat(absl::StrJoin(each.kernel().parts, " + ", name), " (", Names(module, each.inputs()), ") -> (",
                   Names(module, each.roots()), "): ", Names(module, each.members()), "\n");
  }
  return text.empty() ? "no groups" : text;
}

std::string DescribeKernels(const Module& module, const Target& target) {
  std::string text;
  for (const Kernel& each : ListKernels(module, target).kernels) {
    text += Concat(module[each.instruction].name(), ": ", Name(each.emitter), ", ", each.runs, " runs, ",
                   static_cast<int64_t>(each.cost.bytes()), " bytes, ",
                   each.plan ? Concat(each.plan->block_count(), " blocks of ", each.plan->threads_per_block)
                             : Describe(each.verdict),
                   "\n");
  }
  return text;
}

std::string DescribeAudit(const Module& module, const Target& target) {
  const KernelList list = ListKernels(module, target);
  const Audit audit = AuditKernels(module, target, list);
  std::string text;
  for (const Boundary& each : audit.boundaries) {
    text += Concat(module[each.producer].name(), " -> ", module[each.consumer].name(), ", ", each.runs, " runs of ",
                   static_cast<int64_t>(each.bytes), " bytes, ", Describe(each.verdict), "\n");
  }
  for (const Warning& each : audit.warnings)
    text += Concat("warning ", Code(each.kind), ": ", module[each.kernel].name(), " ", each.message, "\n");
  for (const auto& [kernel, op] : audit.heaviest_ops)
    text += Concat("heaviest in ", module[kernel].name(), ": ", module[op].name(), "\n");
  return text.empty() ? "nothing" : text;
}

std::string DescribeExplanation(const Target& target, InstructionView a, InstructionView b) {
  const Module& module = a.module();
  const KernelList list = ListKernels(module, target);
  const Explanation why = Explain(module, target, list, AuditKernels(module, target, list), a.ref(), b.ref());
  return Concat(Describe(why.verdict), why.path.empty() ? "" : "\npath: ", Names(module, why.path));
}

// The new schedule without its plumbing, and then what was kept.
std::string DescribeReplanned(const Module& module, const Device& device) {
  const absl::StatusOr<scheduled::Replanned> replanned = scheduled::Replan(module, device);
  if (!replanned.ok()) return std::string(replanned.status().message());
  ThrowIfError(Verify(replanned->module));
  std::string text;
  const auto append = [](std::string* out, std::string_view name) { *out += name; };
  for (const Launcher& launcher : FindLaunchers(replanned->module)) {
    const Computation& computation = replanned->module[launcher.computation];
    text += Concat(computation.name, ":\n");
    for (const Instruction& each : computation.instructions) {
      const auto call = std::ranges::find(replanned->calls, each.name(), &scheduled::Call::name);
      if (call == replanned->calls.end()) {
        text += scheduled::IsRenaming(each) ? "" : Concat("  ", each.name(), "\n");
        continue;
      }
      const size_t in_place = InPlaceAliases(Named(replanned->module, each.name())).size();
      text += Concat("  ", Name(call->launch.plan.emitter()), " for ", absl::StrJoin(call->replaced, " ", append),
                     in_place == 0 ? "" : Concat(", ", in_place, " in place"), "\n");
    }
  }
  for (const scheduled::KeptKernels& each : replanned->kept)
    text += Concat(Code(each.reason), ": ", absl::StrJoin(each.names, " ", append), "\n");
  return text;
}

// Tries a move on the entry's groups as vertical fusion leaves them.
Verdict TryMove(const std::string& move, InstructionView a, InstructionView b) {
  PlanOptions options;
  if (move == "join-forbidden") options.forbidden = {{{std::string(a->name())}, {std::string(b->name())}}};
  PlanShard plan(a.module(), H100());
  Pipeline pipeline(plan, options);
  pipeline.Seed(a.ref().computation);
  Moves& moves = pipeline.moves();
  GroupGraph& groups = moves.groups();
  FuseVertically(moves);
  const auto unit = [&](InstructionView wanted) {
    for (const NodeId node : groups.nodes()) {
      if (plan.graph[node].ref == wanted.ref() && groups.is_group(groups.UnitOf(node))) return groups.UnitOf(node);
    }
    throw std::runtime_error(Concat(wanted->name(), " is in no group"));
  };
  if (unit(a) == unit(b)) throw std::runtime_error("the two are already fused");
  OpenGroup merged;
  if (move != "inline") return moves.TryJoin(unit(a), unit(b), merged);
  const Verdict inlinable = moves.CanBeInlined(unit(a));
  return inlinable ? moves.TryInline(unit(a), unit(b), merged) : inlinable;
}

std::string Ask(const std::string& question, InstructionView a, InstructionView b) {
  const Device device = H100().device();
  const std::map<std::string, std::function<Verdict()>> predicates = {
      {"IsReductionFromOrToContiguousDimensions", [&] { return IsReductionFromOrToContiguousDimensions(a, device); }},
      {"ReductionIsRaceFree",
       [&] {
         return ReductionIsRaceFree(GetReductionKindAndContiguousComponents(a).value_or(ReductionDimensions()), device);
       }},
      {"IsRealReductionHero", [&] { return IsRealReductionHero(a, b, device); }},
      {"AreReductionsMultiOutputFusionCompatible", [&] { return AreReductionsMultiOutputFusionCompatible(a, b); }},
      {"IsReduceInputFusion", [&] { return IsReduceInputFusion(a, device); }},
      {"IsInputFusibleReduction", [&] { return IsInputFusibleReduction(a, device); }},
      {"IsInputFusibleTranspose", [&] { return IsInputFusibleTranspose(a); }},
      {"IsInputFusibleScatter", [&] { return IsInputFusibleScatter(a); }},
      {"IsInputFusible", [&] { return IsInputFusible(a, device); }},
      {"IsNestableVariadicReduction", [&] { return IsNestableVariadicReduction(a, device); }},
      {"IsNestableVariadicReduceWindow", [&] { return IsNestableVariadicReduceWindow(a); }},
      {"IsUniversallyLoopFusible", [&] { return IsUniversallyLoopFusible(a); }},
      {"IsLoopFusibleAsProducer", [&] { return IsLoopFusibleAsProducer(a); }},
      {"IsFusibleAsMultiOutputFusionRoot", [&] { return IsFusibleAsMultiOutputFusionRoot(a, device); }},
      {"IsProducerMultiOutputFusible", [&] { return IsProducerMultiOutputFusible(a); }},
      {"FusionHeroesAreCompatible", [&] { return FusionHeroesAreCompatible(a, b, device); }},
      {"ShapesCompatibleForMultiOutputFusion", [&] { return ShapesCompatibleForMultiOutputFusion(a, b, device); }},
      {"FusionFitsInBudget", [&] { return FusionFitsInBudget(a, b, device); }},
      {"ProducerConsumerFitInCodeSize", [&] { return ProducerConsumerFitInCodeSize(a, b); }},
      {"CanEmitInputFusedScatter", [&] { return CanEmitInputFusedScatter(a, b); }},
      {"ShouldFuseInPlaceOp", [&] { return ShouldFuseInPlaceOp(a, b); }},
      {"CanEmitFusedDynamicUpdateSliceInPlace", [&] { return CanEmitFusedDynamicUpdateSliceInPlace(a); }},
  };
  if (question.starts_with("join") || question == "inline") return Describe(TryMove(question, a, b));
  if (question == "FindNonTrivialHero") return std::string(FindNonTrivialHero(a)->name());
  if (question == "GetEmitterFusionKind") return std::string(Name(GetEmitterFusionKind(a, device)));
  if (question == "ChooseFusionKind") return ChooseFusionKind(a, b, device) == FusionKind::kLoop ? "kLoop" : "kInput";
  return Describe(predicates.at(question)());
}

std::string PrintAfter(Module module, const Target& target, std::span<const std::string> passes) {
  const std::map<std::string, std::function<void(Module&)>> known = {
      {"cse", EliminateCommonSubexpressions},
      {"dce", EliminateDeadCode},
      {"defuse", [](Module& each) { ThrowIfError(Defuse(each)); }},
      {"inline-calls", [](Module& each) { ThrowIfError(InlineCalls(each)); }},
      {"outline-calls", OutlineCalls},
      {"strip-debug-info", StripDebugInfo},
      {"prepare", [&](Module& each) { ThrowIfError(Prepare(each, target)); }},
      {"fuse", [&](Module& each) { each = Fuse(each, target).value(); }},
  };
  for (const std::string& each : passes) known.at(each)(module);
  ThrowIfError(Verify(module));
  return Print(module);
}

std::string Answer(const absl::StatusOr<Module>& module, std::vector<std::string> words) {
  const Target target = words.front() == "native" ? NativeH100() : H100();
  if (words.front() == "native") words.erase(words.begin());
  const std::string& verb = words.front();
  if (verb == "error") return module.ok() ? "none" : std::string(module.status().message());
  if (verb == "print") return PrintAfter(module.value(), target, std::span(words).subspan(1));
  if (verb == "plan")
    return DescribePlan(module.value(), words.size() > 1 ? Target::Xla(FindDevice(words[1]).value()) : target);
  if (verb == "force" || verb == "forbid") {
    PlanOptions options;
    (verb == "force" ? options.forced : options.forbidden).push_back({{words.at(1)}, {words.at(2)}});
    return DescribePlan(module.value(), target, options);
  }
  if (verb == "replan") return DescribeReplanned(module.value(), target.device());
  if (verb == "blueprint")
    return native::PrintBlueprints(Fuse(module.value(), target).value(), target.device()).value();
  if (verb == "stage") return std::string(Name(DetectStage(module.value(), H100())));
  if (verb == "memory") return Concat(static_cast<int64_t>(EstimatePeakMemoryBytes(module.value())), " bytes");
  if (verb == "kernels") return DescribeKernels(module.value(), target);
  if (verb == "audit") return DescribeAudit(module.value(), target);
  if (verb == "audit-fused") return DescribeAudit(Fuse(module.value(), target).value(), target);
  if (verb == "why")
    return DescribeExplanation(target, Named(module.value(), words.at(1)), Named(module.value(), words.at(2)));
  return Ask(verb, Named(module.value(), words.at(1)), Named(module.value(), words.back()));
}

}  // namespace

std::string AnswerDirectives(const std::string& file_text) {
  std::string text = file_text.substr(0, file_text.find(Concat("\n", kDirectivePrefix)) + 1);
  const absl::StatusOr<Module> module = Parse(text, "test.hlo");
  for (const absl::string_view line : absl::StrSplit(file_text, '\n')) {
    if (!absl::StartsWith(line, ToAbsl(kDirectivePrefix))) continue;
    text += Concat(line, "\n");
    const std::string answer = Answer(module, absl::StrSplit(line.substr(kDirectivePrefix.size()), ' '));
    for (const absl::string_view each : absl::StrSplit(answer, '\n', absl::SkipWhitespace())) {
      text += Concat("//   ", absl::StripTrailingAsciiWhitespace(each), "\n");
    }
  }
  return text;
}

}  // namespace hlofuse
