// Makes the summaries of merged and cut groups: from other summaries where it can, and else from the members, for as
// long as an allowance lasts.
#pragma once

#include <span>
#include <vector>

#include "hlofuse/fusion/planner/allowance.h"
#include "hlofuse/fusion/planner/group_graph.h"
#include "hlofuse/fusion/verdict.h"

namespace hlofuse {

class SummaryMerger {
 public:
  explicit SummaryMerger(GroupGraph& groups) : groups_(groups) {}

  void StartComputation() { allowance_.StartComputation(groups_.node_count()); }

  // These two are as KernelModel::TryMerge, and set only the summary. The second also takes groups with notes.
  Verdict Merge(const OpenGroup& producer, const OpenGroup& consumer, std::span<const NodeId> kept, OpenGroup& merged);
  Verdict MergeFromMembers(const OpenGroup& producer, const OpenGroup& consumer, std::span<const NodeId> kept,
                           OpenGroup& merged);

  // The part of a group that `roots` need if `stop` is read from memory.
  Verdict Cut(const Summary& whole, std::span<const NodeId> roots, NodeId stop, Piece& piece);

 private:
  Verdict Afford(double emissions) const;
  void Summarize(std::span<const NodeId> members, std::span<const NodeId> roots, Summary& result);

  GroupGraph& groups_;
  Allowance allowance_{kTuning.summary_search};
  std::vector<NodeId> producer_members_;
  std::vector<NodeId> consumer_members_;
  std::vector<NodeId> members_;
  std::vector<NodeId> roots_;
};

}  // namespace hlofuse
