#include "hlofuse/fusion/backend/model.h"

#include <algorithm>

#include "hlofuse/fusion/backend/rules.h"
#include "hlofuse/fusion/facts/streaming.h"

namespace hlofuse {

Verdict BackendModel::MatchBySummary(OpenGroup& group) {
  group.notes = nullptr;
  group.is_free = false;
  const Verdict verdict = by_summary_.Match(group);
  if (verdict && !graph_.has_backend_times()) group.price_ps += launch_price_ps_ - kLaunchPs;
  return verdict;
}

Verdict BackendModel::Review(const Verdict& beneath, OpenGroup& group) {
  const std::vector<Emitter>& missing = graph_.backend()->missing_emitters;
  if (!beneath || group.is_free || (missing.empty() && !graph_.has_backend_times())) return beneath;
  group.summary.ListInputs(inputs_);
  group.summary.ListRoots(roots_);
  KernelPlan plan;
  Cost cost;
  const auto is_missing = [&](const KernelPart& each) { return std::ranges::count(missing, each.emitter) > 0; };
  if (!Describe(group, {Members(group), inputs_, roots_}, plan, cost) || std::ranges::any_of(plan.parts, is_missing))
    return Refuse(Reason::kNoEmitter);
  if (graph_.has_backend_times()) group.price_ps = cost.time_ps;
  return Allow();
}

Verdict BackendModel::Seed(const Seedling& seedling, OpenGroup& group) {
  const auto is_extra = [&](NodeId each) { return graph_[each].is_extra_op; };
  if (std::ranges::any_of(seedling.members, is_extra)) return Refuse(Reason::kNoEmitter);
  return Review(beneath_.Seed(seedling, group), group);
}

Verdict BackendModel::Match(OpenGroup& group) {
  if (MatchBySummary(group) && group.emitter == Emitter::kCustom) return Allow();
  if (group.summary.totals.extra_ops > 0) return Refuse(Reason::kNoEmitter);
  return Review(beneath_.Match(group), group);
}

Verdict BackendModel::TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept,
                               OpenGroup& merged) {
  const bool is_offered = !graph_.backend()->matchers.empty() && !producer.scatters() && !consumer.scatters();
  if (is_offered && summaries_.MergeFromMembers(producer, consumer, kept, merged) && MatchBySummary(merged) &&
      merged.emitter == Emitter::kCustom) {
    return Allow();
  }
  if (producer.notes == nullptr || consumer.notes == nullptr) return Refuse(Reason::kNoEmitter);
  return Review(beneath_.TryMerge(producer, consumer, kept, merged), merged);
}

std::optional<Verdict> BackendModel::TrySideBySide(OpenGroup& a, OpenGroup& b, std::span<const NodeId> kept,
                                                   OpenGroup& merged) {
  if (a.notes == nullptr || b.notes == nullptr) return std::nullopt;
  const std::optional<Verdict> verdict = beneath_.TrySideBySide(a, b, kept, merged);
  return verdict ? std::optional(Review(*verdict, merged)) : std::nullopt;
}

void BackendModel::Adopt(OpenGroup& group) {
  if (group.notes != nullptr) return;
  if (group.emitter != Emitter::kCustom) {
    beneath_.Adopt(group);
    if (Review(Allow(), group)) return;
  }
  // A matcher that goes back on its word is caught when the plan is written.
  static_cast<void>(MatchBySummary(group));
}

bool BackendModel::Describe(OpenGroup& group, const Subgraph& nodes, KernelPlan& plan, Cost& cost) {
  if (!OwnerOf(group).Describe(group, nodes, plan, cost)) return false;
  if (group.notes != nullptr && graph_.has_backend_times())
    cost.time_ps = ToPicoseconds(1000 * BackendTimeUs(graph_, group.summary, plan, cost));
  return true;
}

}  // namespace hlofuse
