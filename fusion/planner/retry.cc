#include "hlofuse/fusion/planner/retry.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "hlofuse/fusion/facts/streaming.h"

namespace hlofuse {
namespace {

class CopyRetrial {
 public:
  explicit CopyRetrial(Moves& moves) : moves_(moves), groups_(moves.groups()) {}

  // Later values come first, since storing one takes what lies behind it out of its holders.
  bool Run() {
    for (const NodeId unit : groups_.nodes()) {
      if (groups_.is_group(unit)) Enqueue(unit);
    }
    bool changed = false;
    while (!copies_.empty() && !moves_.deadline().HasPassed()) {
      const NodeId value = copies_.top().first;
      holders_.clear();
      for (; !copies_.empty() && copies_.top().first == value; copies_.pop()) {
        const NodeId unit = copies_.top().second;
        if (std::ranges::binary_search(groups_.group(unit).copied, value)) holders_.push_back(unit);
      }
      if (holders_.size() < 2 || !MightPay(value) || !Pays(value)) continue;
      moves_.Store(value, own_, holders_, rests_);
      Enqueue(value);
      changed = true;
    }
    if (changed) groups_.RebuildUsers();
    return changed;
  }

 private:
  void Enqueue(NodeId unit) {
    for (const NodeId each : groups_.group(unit).copied) copies_.emplace(each, unit);
  }

  // A holder must still write its outputs, and one that is mostly launch has nothing to gain.
  bool MightPay(NodeId value) {
    const Graph& graph = groups_.graph();
    int64_t most_saved = 0;
    for (const NodeId each : holders_) {
      const OpenGroup& holder = groups_.group(each);
      const int64_t excess =
          holder.price_ps - StreamingPricePs(graph[holder.summary.roots.front().node].bytes, graph.device());
      most_saved += excess > kLaunchPs ? excess : 0;
    }
    // Storing costs a write, and much the same again for the reads.
    return most_saved > StreamingPricePs(3 * graph[value].bytes, graph.device());
  }

  bool Pays(NodeId value) {
    if (!moves_.TryCut(holders_.front(), {&value, 1}, {}, own_)) return false;
    int64_t saving = -own_.group.price_ps;
    rests_.resize(holders_.size());
    for (size_t i = 0; i < holders_.size(); ++i) {
      const OpenGroup& holder = groups_.group(holders_[i]);
      holder.summary.ListRoots(roots_);
      if (!moves_.TryCut(holders_[i], roots_, value, rests_[i])) return false;
      saving += holder.price_ps - rests_[i].group.price_ps;
    }
    return saving > 0;
  }

  Moves& moves_;
  GroupGraph& groups_;
  std::priority_queue<std::pair<NodeId, NodeId>> copies_;  // A value, and a group that computes it.
  std::vector<NodeId> holders_;
  Piece own_;
  std::vector<Piece> rests_;  // By holder.
  std::vector<NodeId> roots_;
};

}  // namespace

bool RetryCopies(Moves& moves) {
  // A control edge can make vertical fusion reorder units, and then a stored value's old position may be taken.
  return !moves.groups().has_control_edges() && CopyRetrial(moves).Run();
}

}  // namespace hlofuse
