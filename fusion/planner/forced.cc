#include "hlofuse/fusion/planner/forced.h"

#include <utility>
#include <vector>

#include "hlofuse/fusion/planner/cheapest_merge.h"

namespace hlofuse {
namespace {

class ForcedFusion {
 public:
  ForcedFusion(Moves& moves, size_t pair)
      : moves_(moves),
        groups_(moves.groups()),
        first_(Constraints::FirstSide(pair)),
        second_(Constraints::SecondSide(pair)) {}

  // A side can be in many groups, as a source line is in each layer. Those that feed each other belong together.
  void Run() {
    bool related = false;
    for (const NodeId unit : groups_.nodes()) related |= MergeWithAProducer(unit);
    if (related || FirstWith(first_ | second_)) return;
    const NodeId a = FirstWith(first_);
    const NodeId b = FirstWith(second_);
    if (a && b) Merge(a, b);
  }

 private:
  Marks SidesIn(NodeId unit) { return groups_.is_group(unit) ? groups_.group(unit).marks & (first_ | second_) : 0; }

  NodeId FirstWith(Marks sides) {
    for (const NodeId unit : groups_.nodes()) {
      if (SidesIn(unit) == sides) return unit;
    }
    return {};
  }

  // Returns whether the unit has one side and a producer with the other, even if they cannot merge.
  bool MergeWithAProducer(NodeId unit) {
    const Marks own = SidesIn(unit);
    if (own != first_ && own != second_) return false;
    std::vector<NodeId> producers;
    groups_.ForEachPredecessor(unit, [&](NodeId each) {
      if ((SidesIn(each) & ~own) != 0) producers.push_back(each);
    });
    for (const NodeId each : producers) {
      if (Merge(each, unit)) break;
    }
    return !producers.empty();
  }

  bool Merge(NodeId a, NodeId b) {
    if (groups_.position(a) > groups_.position(b)) std::swap(a, b);
    const MergeTrial trial = TryCheapestMerge(moves_, a, b, merged_);
    if (!trial.verdict) return false;
    if (trial.copies) {
      const NodeId value = groups_.group(a).summary.roots.front().node;
      groups_.MarkCopy(value, merged_);
      groups_.MarkCopy(value, groups_.group(a));
      groups_.CopyInto(a, b, merged_);
    } else {
      moves_.Join(a, b, merged_);
    }
    return true;
  }

  Moves& moves_;
  GroupGraph& groups_;
  Marks first_;
  Marks second_;
  OpenGroup merged_;
};

}  // namespace

void FuseForcedPairs(Moves& moves) {
  for (size_t pair = 0; pair < moves.constraints().forced_count(); ++pair) ForcedFusion(moves, pair).Run();
}

}  // namespace hlofuse
