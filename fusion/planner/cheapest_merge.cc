#include "hlofuse/fusion/planner/cheapest_merge.h"

#include <algorithm>
#include <utility>

namespace hlofuse {

bool Feeds(GroupGraph& groups, NodeId producer, NodeId consumer) {
  const Summary& reader = groups.group(consumer).summary;
  return std::ranges::any_of(groups.group(producer).summary.roots,
                             [&](const Root& each) { return reader.Reads(each.node); });
}

MergeTrial TryCheapestMerge(Moves& moves, NodeId a, NodeId b, OpenGroup& merged) {
  GroupGraph& groups = moves.groups();
  if (groups.position(a) > groups.position(b)) std::swap(a, b);
  const OpenGroup& earlier = groups.group(a);
  const int64_t apart_ps = earlier.price_ps + groups.group(b).price_ps;
  const Verdict joins = moves.TryJoin(a, b, merged);
  const MergeTrial join = joins ? MergeTrial{joins, false, apart_ps, merged.price_ps} : MergeTrial{joins};
  // With no other user, the join is the copy.
  if (earlier.summary.roots.size() > 1 || !Feeds(groups, a, b) ||
      !groups.HasUserOtherThan(earlier.summary.roots.front().node, b)) {
    return join;
  }

  OpenGroup copy;
  Verdict copies = moves.CanBeInlined(a);
  if (copies) copies = moves.TryInline(a, b, copy);
  // What stops the copy would stop the two even if they were alone, so it is the better reason.
  if (!copies) return joins ? join : MergeTrial{copies};
  const int64_t copied_ps = earlier.price_ps + copy.price_ps;
  if (joins && join.merged_ps <= copied_ps) return join;
  merged = std::move(copy);
  return {copies, true, apart_ps, copied_ps};
}

}  // namespace hlofuse
