#include "hlofuse/fusion/xla/match.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"

#include "hlofuse/fusion/backend/rules.h"
#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/hlo/passes.h"

namespace hlofuse {
namespace {

// These hold for a backend's emitters too, since they also bound the planner's work.
Verdict CheckSize(const Graph& graph, const Summary& summary) {
  const Totals& totals = summary.totals;
  int64_t buffers = 0;
  for (const Root& each : summary.roots) buffers += std::max<int64_t>(1, std::ssize(graph[each.node].shape().elements));
  double code_size = summary.emissions;
  NodeId previous;
  for (const Access& each : summary.accesses) {
    buffers += std::exchange(previous, each.input) != each.input ? 1 : 0;
    code_size += each.emissions;
  }
  // A wide concatenate cannot be narrowed by leaving it unfused.
  const int64_t limit =
      std::max<int64_t>(kMaxBuffers, 1 + std::min<int64_t>(totals.widest_concatenate, kMaxConcatenateOperands));
  if (buffers > limit) return Refuse(Reason::kTooManyBuffers, buffers, limit);
  return FitsCodeSize(code_size);
}

// XLA's emitters assume all of this, and check none of it.
Verdict CheckOneOfSeveral(const Root& root, const Output& output, const Output& lead) {
  if (output.root->opcode() == Opcode::kDynamicUpdateSlice) return Refuse(Reason::kInPlaceOutput);
  if (output.root->shape().is_tuple() && !output.has(Emitter::kReduction))
    return Refuse(Reason::kVariadicOutput, output.root->shape());
  if (root.reduce && root.reduce_feeds_other) return Refuse(Reason::kReductionFeedsOutput);
  if (root.transpose_feeds_other || (root.transposes.several && lead.has(Emitter::kTranspose)))
    return Refuse(Reason::kTilingLost);
  if (&output == &lead) return Allow();
  if (Verdict heroes = HeroesAreCompatible(lead, output); !heroes) return heroes;
  return LoopShapesAreCompatible(lead, output);
}

size_t LeadPosition(std::span<const Output> outputs) {
  for (const Emitter emitter : {Emitter::kReduction, Emitter::kTranspose}) {
    for (size_t at = 0; at < outputs.size(); ++at) {
      if (outputs[at].has(emitter)) return at;
    }
  }
  return 0;
}

Verdict MatchEmitter(const Candidate& candidate, KernelPlan& plan) {
  switch (plan.emitter()) {
    case Emitter::kReduction:
      return MatchReduction(candidate, plan);
    case Emitter::kTranspose:
      return MatchTranspose(candidate, plan);
    case Emitter::kConcatenate:
      return MatchConcatenate(candidate, plan);
    case Emitter::kInPlaceUpdate:
      return MatchInPlaceUpdate(candidate, plan);
    case Emitter::kScatter:
      return MatchScatter(candidate, plan);
    default:
      return MatchLoop(candidate, plan);
  }
}

Verdict MatchXlaEmitter(const Graph& graph, const Summary& summary, KernelPlan& plan) {
  const Totals& totals = summary.totals;
  if (Verdict on_chip = FitsOnChip(totals.shared_memory_bytes, totals.unnested_reduces, graph.device()); !on_chip)
    return on_chip;
  if (Verdict size = CheckSize(graph, summary); !size) return size;
  const NodeId first_root = summary.roots.front().node;
  if (summary.totals.scatters > (graph[first_root].opcode == Opcode::kScatter ? 1 : 0) && summary.roots.size() == 1) {
    return Refuse(Reason::kScatterAsProducer);
  }

  plan.parts.resize(1);
  plan.shared_memory_bytes = 0;
  if (!plan.updated_inputs.empty()) plan.updated_inputs.clear();
  // Most groups have one root and no hero, which leaves nothing to choose or to check.
  if (summary.roots.size() == 1 && !HeroOf(graph, summary.roots.front()) && !IsUpdate(graph[first_root].opcode)) {
    const Output only{graph[first_root].instruction};
    plan.parts.front() = {.emitter = Emitter::kLoop, .hero = graph[first_root].ref};
    return MatchLoop({graph, summary, {&only, 1}, first_root}, plan);
  }

  absl::InlinedVector<Output, 8> outputs;
  for (const Root& each : summary.roots) {
    const NodeId hero = HeroOf(graph, each);
    outputs.push_back({graph[each.node].instruction, hero ? graph[hero].hero : nullptr});
  }
  const size_t lead = LeadPosition(outputs);
  if (outputs.size() > 1) {
    if (summary.totals.scatters > 0) return Refuse(Reason::kInPlaceOutput);
    for (size_t at = 0; at < outputs.size(); ++at) {
      if (Verdict shares = CheckOneOfSeveral(summary.roots[at], outputs[at], outputs[lead]); !shares) return shares;
    }
  }

  // XLA picks the emitter from the body, so that is the only matcher worth asking.
  Emitter emitter = ChooseEmitter(outputs);
  if (emitter == Emitter::kLoop && UpdatedInput(graph, summary, first_root)) emitter = Emitter::kInPlaceUpdate;
  const NodeId lead_node = outputs[lead].has(emitter) ? HeroOf(graph, summary.roots[lead]) : first_root;
  plan.parts.front() = {.emitter = emitter, .hero = graph[lead_node].ref};
  return MatchEmitter({graph, summary, outputs, lead_node}, plan);
}

}  // namespace

int Candidate::NarrowestInput() const {
  int bits = 0;
  for (const Access& each : summary.accesses) {
    const int input_bits = graph[each.input].element_bits;
    bits = bits == 0 ? input_bits : std::min(bits, input_bits);
  }
  return bits;
}

int Candidate::NarrowestOutput() const {
  int bits = graph[summary.roots.front().node].element_bits;
  for (const Root& each : summary.roots) bits = std::min<int>(bits, graph[each.node].element_bits);
  return bits;
}

Verdict Match(const Graph& graph, const Summary& summary, KernelPlan& plan) {
  if (graph.backend() == nullptr) return MatchXlaEmitter(graph, summary, plan);
  if (Verdict size = CheckSize(graph, summary); !size) return size;
  if (MatchBackendEmitter(graph, summary, plan)) return Allow();
  if (summary.totals.extra_ops > 0) return Refuse(Reason::kNoEmitter);
  plan.matcher.clear();
  if (Verdict matched = MatchXlaEmitter(graph, summary, plan); !matched) return matched;
  return AllowIf(std::ranges::count(graph.backend()->missing_emitters, plan.emitter()) == 0, Reason::kNoEmitter);
}

}  // namespace hlofuse
