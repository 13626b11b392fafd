// Each group in turn looks back for a partner with the same loop size. Either it moves up to the partner's place, or
// the partner moves down to its own; nothing else moves, so what a merge does to the schedule is easy to bound.
#include "hlofuse/fusion/planner/horizontal.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/planner/schedule_guard.h"

namespace hlofuse {
namespace {

// How far back a group looks, among those with its loop size.
constexpr size_t kMaxStrangers = 8;

bool IsFull(const Verdict& verdict) {
  return verdict.reason == Reason::kTooManyBuffers || verdict.reason == Reason::kTooManyReductions ||
         verdict.reason == Reason::kCodeTooLarge;
}

class HorizontalFusion {
 public:
  HorizontalFusion(Moves& moves, const Seeded& seeded)
      : moves_(moves), groups_(moves.groups()), guard_(groups_, seeded) {}

  void Run() {
    for (const NodeId unit : guard_.units()) {
      if (!moves_.CanBeJoined(unit)) continue;
      if (moves_.deadline().HasPassed()) return;
      std::vector<NodeId>& partners = open_[{moves_.LoopSize(unit), guard_.AwaitingCollective(unit)}];
      const bool joined = JoinOneOf(partners, unit);
      std::erase(partners, NodeId());
      if (joined) continue;
      if (partners.size() == kMaxStrangers) partners.erase(partners.begin());
      partners.push_back(unit);
    }
  }

 private:
  // The earliest partner comes first, since moving up as far as possible frees the group's users to follow.
  // A partner that turns out to be full is blanked.
  bool JoinOneOf(std::vector<NodeId>& partners, NodeId unit) {
    if (partners.empty()) return false;
    uint32_t ready = 0;  // The first position after all that the group waits for.
    groups_.ForEachPredecessor(unit, [&](NodeId each) {
      ready = std::max(ready, groups_.position(each) + 1);
      return true;
    });
    for (NodeId& partner : partners) {
      const bool up = groups_.position(partner) >= ready && guard_.CanMoveUp(unit, groups_.position(partner));
      if (!up && !(IsUnusedUntil(partner, unit) && guard_.CanMoveDown(partner, groups_.position(unit)))) continue;
      const int64_t apart = groups_.group(partner).price_ps + groups_.group(unit).price_ps;
      const Verdict legal = moves_.TryPair(partner, unit, merged_);
      if (IsFull(legal) && groups_.group(partner).summary.roots.size() > groups_.group(unit).summary.roots.size())
        partner = {};
      if (!legal || merged_.price_ps >= apart) continue;
      if (up) {
        guard_.MoveUp(unit, groups_.position(partner));
      } else {
        guard_.MoveDown(partner, groups_.position(unit));
      }
      groups_.MoveInto(partner, unit, merged_);
      partner = unit;
      return true;
    }
    return false;
  }

  // Gives up on a group with very many users, which is unlikely to be free to move anyway.
  bool IsUnusedUntil(NodeId partner, NodeId unit) {
    constexpr int kMaxUsers = 256;
    int users = 0;
    return groups_.ForEachSuccessor(
        partner, [&](NodeId each) { return ++users <= kMaxUsers && groups_.position(each) > groups_.position(unit); });
  }

  Moves& moves_;
  GroupGraph& groups_;
  ScheduleGuard guard_;
  absl::flat_hash_map<std::pair<int64_t, NodeId>, std::vector<NodeId>> open_;
  OpenGroup merged_;
};

}  // namespace

void FuseHorizontally(Moves& moves, const Seeded& seeded) {
  const auto joinable = [&](NodeId node) { return moves.CanBeJoined(node); };
  if (std::ranges::count_if(moves.groups().nodes(), joinable) > 1 && !moves.deadline().HasPassed())
    HorizontalFusion(moves, seeded).Run();
}

}  // namespace hlofuse
