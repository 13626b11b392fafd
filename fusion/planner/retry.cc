#include "hlofuse/fusion/planner/retry.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <queue>
#include <utility>
#include <vector>

#include "hlofuse/fusion/kernel/cost.h"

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
      if (!MightPay(value) || !Pays(value)) continue;
      Store(value);
      changed = true;
    }
    if (changed) groups_.RebuildUsers();
    return changed;
  }

 private:
  // A group as it would be, with its members.
  struct Part {
    OpenGroup group;
    std::vector<NodeId> members;
  };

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
    return holders_.size() > 1 && most_saved > StreamingPricePs(3 * graph[value].bytes, graph.device());
  }

  // The last part is the value's own group.
  bool Pays(NodeId value) {
    parts_.resize(holders_.size() + 1);
    if (!moves_.TryCut(holders_.front(), {&value, 1}, {}, parts_.back().members, parts_.back().group)) return false;
    int64_t saving = -parts_.back().group.price_ps;
    for (size_t i = 0; i < holders_.size(); ++i) {
      roots_.clear();
      for (const Root& each : groups_.group(holders_[i]).summary.roots) roots_.push_back(each.node);
      if (!moves_.TryCut(holders_[i], roots_, value, parts_[i].members, parts_[i].group)) return false;
      saving += groups_.group(holders_[i]).price_ps - parts_[i].group.price_ps;
    }
    return saving > 0;
  }

  void Store(NodeId value) {
    Part& own = parts_.back();
    const auto inherit_marks = [&](NodeId holder, Part& part) {
      part.group.copied.clear();
      std::ranges::set_intersection(groups_.group(holder).copied, part.members, std::back_inserter(part.group.copied));
    };
    inherit_marks(holders_.front(), own);
    own.group.copied.pop_back();  // The value itself.
    for (size_t i = 0; i < holders_.size(); ++i) {
      inherit_marks(holders_[i], parts_[i]);
      shared_.clear();
      std::ranges::set_intersection(own.members, parts_[i].members, std::back_inserter(shared_));
      for (const NodeId each : shared_) {
        groups_.MarkCopy(each, own.group);
        groups_.MarkCopy(each, parts_[i].group);
      }
      std::swap(groups_.group(holders_[i]), parts_[i].group);
    }
    groups_.Revive(value, own.group);
    Enqueue(value);
  }

  Moves& moves_;
  GroupGraph& groups_;
  std::priority_queue<std::pair<NodeId, NodeId>> copies_;  // A value, and a group that computes it.
  std::vector<NodeId> holders_;
  std::vector<Part> parts_;
  std::vector<NodeId> roots_;
  std::vector<NodeId> shared_;
};

}  // namespace

bool RetryCopies(Moves& moves) {
  // A control edge can make vertical fusion reorder units, and then a stored value's old position may be taken.
  return !moves.groups().has_control_edges() && CopyRetrial(moves).Run();
}

}  // namespace hlofuse
