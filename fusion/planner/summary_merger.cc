#include "hlofuse/fusion/planner/summary_merger.h"

#include <algorithm>

namespace hlofuse {
namespace {

// Whether `reader` takes from memory a value that `holder` has a copy of. The holder's own roots do not count.
bool ReadsCopyOf(const OpenGroup& holder, const OpenGroup& reader) {
  return std::ranges::any_of(holder.copied, [&](NodeId each) {
    return reader.summary.Reads(each) &&
           std::ranges::find(holder.summary.roots, each, &Root::node) == holder.summary.roots.end();
  });
}

double EmissionsOf(const OpenGroup& group) {
  return group.notes == nullptr ? group.summary.emissions : group.summary.totals.members;
}

}  // namespace

Verdict SummaryMerger::Afford(double emissions) const {
  const int64_t limit = allowance_.limit();
  return emissions <= static_cast<double>(limit) ? Allow() : Refuse(Reason::kSearchLimit, limit);
}

void SummaryMerger::Summarize(std::span<const NodeId> members, std::span<const NodeId> roots, Summary& result) {
  allowance_.Spend(groups_.summarizer().Summarize(members, roots, result));
}

Verdict SummaryMerger::Merge(const OpenGroup& producer, const OpenGroup& consumer, std::span<const NodeId> kept,
                             OpenGroup& merged) {
  const bool overlap = merged.copied.size() < producer.copied.size() + consumer.copied.size() ||
                       ReadsCopyOf(producer, consumer) || ReadsCopyOf(consumer, producer);
  const bool keeps_some = !kept.empty() && kept.size() < producer.summary.roots.size();
  if (!overlap && !keeps_some &&
      groups_.summarizer().Merge(producer.summary, consumer.summary, !kept.empty(), merged.summary)) {
    return Allow();
  }
  return MergeFromMembers(producer, consumer, kept, merged);
}

Verdict SummaryMerger::MergeFromMembers(const OpenGroup& producer, const OpenGroup& consumer,
                                        std::span<const NodeId> kept, OpenGroup& merged) {
  if (Verdict affordable = Afford(EmissionsOf(producer) + EmissionsOf(consumer)); !affordable) return affordable;
  groups_.CollectMembers(producer.summary, producer_members_);
  groups_.CollectMembers(consumer.summary, consumer_members_);
  members_.resize(producer_members_.size() + consumer_members_.size());
  members_.erase(std::ranges::set_union(producer_members_, consumer_members_, members_.begin()).out, members_.end());
  if ((producer.notes != nullptr || consumer.notes != nullptr) && groups_.graph().AnyNeedsWholeBody(members_)) {
    allowance_.Spend(std::ssize(members_));
    return Refuse(Reason::kNoEmitter);
  }
  roots_.assign(kept.begin(), kept.end());
  for (const Root& each : consumer.summary.roots) roots_.push_back(each.node);
  std::ranges::sort(roots_);
  Summarize(members_, roots_, merged.summary);
  return Allow();
}

Verdict SummaryMerger::Cut(const Summary& whole, std::span<const NodeId> roots, NodeId stop, Piece& piece) {
  if (Verdict affordable = Afford(whole.emissions); !affordable) return affordable;
  groups_.CollectMembers(whole, roots, stop, piece.members);
  Summarize(piece.members, roots, piece.group.summary);
  return Allow();
}

}  // namespace hlofuse
