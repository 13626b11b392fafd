#include "hlofuse/fusion/xla/model.h"

#include <algorithm>

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/facts/streaming.h"
#include "hlofuse/fusion/tuning.h"
#include "hlofuse/fusion/xla/cost.h"
#include "hlofuse/fusion/xla/match.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse {
namespace {

// The cost model cannot see how slow a large reduction is in one thread, so rules keep reductions out of loops.
Verdict CheckReductions(const OpenGroup& producer, const OpenGroup& consumer, const OpenGroup& merged, bool inlined) {
  if (merged.emitter == Emitter::kCustom) return Allow();  // A backend's matcher answers for its own reductions.
  const int32_t most_before = std::max(producer.summary.totals.large_reduces, consumer.summary.totals.large_reduces);
  if (inlined && merged.summary.totals.large_reduces > most_before) return Refuse(Reason::kTwoLargeReductions);
  if (producer.emitter != Emitter::kReduction) return Allow();
  if (inlined) return AllowIf(merged.emitter == Emitter::kReduction, Reason::kReductionWouldLoop);
  return AllowIf(std::ranges::all_of(producer.summary.roots,
                                     [&](const Root& each) {
                                       return !each.reduce ||
                                              std::ranges::count(merged.summary.roots, each.reduce, &Root::reduce) > 0;
                                     }),
                 Reason::kReductionWouldLoop);
}

// Computing a large array inside its update saves only a launch, and stops that work from joining any other kernel.
Verdict CheckStaysInPlace(const Graph& graph, const OpenGroup& consumer, const OpenGroup& merged) {
  if (consumer.emitter != Emitter::kInPlaceUpdate || merged.emitter == Emitter::kInPlaceUpdate) return Allow();
  const double bytes = graph[consumer.summary.roots.front().node].bytes;
  return AllowIf(StreamingTimePs(bytes, graph.device()) < 2 * kLaunchPs, Reason::kComputesUpdatedBuffer);
}

// Op by op, each step of repeating a producer under a broadcast looks cheaper than a launch. Our own emitters can often
// keep it on chip instead, so the choice is left until it can be priced whole, and for them.
Verdict CheckRepeatsLittle(const Graph& graph, const OpenGroup& producer, const OpenGroup& consumer,
                           const OpenGroup& merged) {
  const Device& device = graph.device();
  const double repeated = RepeatedFlops(producer.summary.flops, consumer.summary.flops, merged.summary.flops);
  if (repeated <= kTuning.little_repeated_ns * PeakFlopsPerNs(device)) return Allow();
  return RefuseRepeatedWork(merged.summary.flops, producer.summary.flops + consumer.summary.flops);
}

}  // namespace

FusionKind FusionKindOf(Emitter xla_emitter) {
  const bool loops = xla_emitter == Emitter::kLoop || xla_emitter == Emitter::kInPlaceUpdate;
  return loops ? FusionKind::kLoop : FusionKind::kInput;
}

Verdict XlaModel::Seed(const Seedling& seedling, OpenGroup& group) {
  if (seedling.fusion != nullptr && !IsPlainFusion(*seedling.fusion)) return Refuse(Reason::kCustomFusion);
  if (graph_.AnyNeedsWholeBody(seedling.members)) return Refuse(Reason::kNoEmitter);
  groups_.summarizer().Summarize(seedling.members, seedling.roots, group.summary);
  return Match(group);
}

// Flattened, as it is hot and made of small calls.
[[gnu::flatten]] Verdict XlaModel::Match(OpenGroup& group) {
  const Verdict verdict = hlofuse::Match(graph_, group.summary, plan_);
  if (!verdict) return verdict;
  const Cost cost = EstimateCost(graph_, group.summary, plan_);
  group.emitter = plan_.emitter();
  group.bytes = cost.bytes();
  group.price_ps = cost.time_ps + (graph_.has_backend_times() ? 0 : TrafficSurchargePs(group.bytes, graph_.device()));
  group.shrinks_data = cost.bytes_written <= cost.bytes_read;
  return verdict;
}

Verdict XlaModel::TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged) {
  if (producer.notes != nullptr || consumer.notes != nullptr) return Refuse(Reason::kNoEmitter);
  if (Verdict summarized = summaries_.Merge(producer, consumer, kept, merged); !summarized) return summarized;
  if (repeats_ == Repeats::kLeftToNextModel) {
    if (Verdict little = CheckRepeatsLittle(graph_, producer, consumer, merged); !little) return little;
  }
  if (Verdict matched = Match(merged); !matched) return matched;
  if (Verdict in_place = CheckStaysInPlace(graph_, consumer, merged); !in_place) return in_place;
  return CheckReductions(producer, consumer, merged, kept.empty());
}

int64_t XlaModel::LoopSize(const OpenGroup& group) const {
  const Root& root = group.summary.roots.front();
  const NodeId hero = HeroOf(graph_, root);
  return Output{graph_[root.node].instruction, hero ? graph_[hero].hero : nullptr}.loop_shape().element_count;
}

std::span<const NodeId> XlaModel::Members(OpenGroup& group) {
  groups_.CollectMembersAndViews(group.summary, members_);
  return members_;
}

bool XlaModel::Describe(OpenGroup& group, const Subgraph& /*nodes*/, KernelPlan& plan, Cost& cost) {
  if (!hlofuse::Match(graph_, group.summary, plan)) return false;
  cost = EstimateCost(graph_, group.summary, plan);
  return true;
}

FusionKind XlaModel::KindOf(const OpenGroup& /*group*/, const Subgraph& /*nodes*/, const KernelPlan& plan) {
  return plan.matcher.empty() ? FusionKindOf(plan.emitter()) : FusionKind::kCustom;
}

std::optional<Emitter> XlaModel::EmitterFor(const OpenGroup& group, const Subgraph& nodes) {
  if (graph_.AnyNeedsWholeBody(nodes.members)) return std::nullopt;
  groups_.CollectMembers(group.summary, members_);
  groups_.summarizer().Summarize(members_, nodes.roots, summary_);
  return hlofuse::Match(graph_, summary_, plan_) ? std::optional(plan_.emitter()) : std::nullopt;
}

}  // namespace hlofuse
