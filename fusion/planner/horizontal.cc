// Each group in turn looks back for a partner with the same loop size. Either it moves up to the partner's place, or
// the partner moves down to its own; nothing else moves, so what a merge does to the schedule is easy to bound.
// A second pass may also join the groups that pass only a few scalars.
#include "hlofuse/fusion/planner/horizontal.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/planner/neighbours.h"
#include "hlofuse/fusion/planner/schedule_guard.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse {
namespace {

bool IsFull(const Verdict& verdict) {
  return verdict.reason == Reason::kTooManyBuffers || verdict.reason == Reason::kTooManyReductions ||
         verdict.reason == Reason::kCodeTooLarge;
}

class HorizontalFusion {
 public:
  HorizontalFusion(Moves& moves, const Seeded& seeded)
      : moves_(moves), groups_(moves.groups()), guard_(groups_, seeded) {}

  void Run(Partners wanted) {
    for (const NodeId unit : guard_.units()) {
      if (!moves_.CanBeJoined(unit)) continue;
      if (moves_.deadline().HasPassed()) return;
      std::vector<NodeId>& partners = open_[{moves_.LoopSize(unit), guard_.AwaitingCollective(unit)}];
      const bool joined = JoinOneOf(partners, unit);
      std::erase(partners, NodeId());
      if (joined) continue;
      if (partners.size() == kTuning.horizontal_partners) partners.erase(partners.begin());
      partners.push_back(unit);
    }
    if (wanted == Partners::kUnrelated) return;
    std::vector<NodeId> units;
    groups_.CollectUnitsInOrder(units);
    for (const NodeId unit : units) {
      if (moves_.deadline().HasPassed()) return;
      for (size_t joins = 0;
           joins < kTuning.horizontal_partners && groups_.is_group(unit) && JoinAProducerOfScalars(unit);)
        ++joins;
    }
  }

 private:
  enum class Direction : uint8_t { kNone, kUp, kDown };
  enum class Edges : uint8_t { kNone, kDirect };  // Those that may lead from a partner to the group.

  // The earliest partner comes first, since moving up as far as possible frees the group's users to follow.
  // A partner that turns out to be full is blanked.
  bool JoinOneOf(std::vector<NodeId>& partners, NodeId unit) {
    if (partners.empty()) return false;
    const uint32_t ready = ReadyAt(unit);
    for (NodeId& partner : partners) {
      const Direction direction = WayToMeet(partner, unit, ready, Edges::kNone);
      if (direction == Direction::kNone) continue;
      const Verdict legal = moves_.TryPair(partner, unit, merged_);
      if (IsFull(legal) && groups_.group(partner).summary.roots.size() > groups_.group(unit).summary.roots.size())
        partner = {};
      if (!legal || !JoinIfItPays(partner, unit, direction)) continue;
      partner = unit;
      return true;
    }
    return false;
  }

  // The latest producer comes first, since the others are likely to feed it too.
  bool JoinAProducerOfScalars(NodeId unit) {
    std::vector<NodeId> producers;
    groups_.group(unit).summary.ForEachInput([&](std::span<const Access> accesses) {
      const NodeId producer = groups_.UnitOf(accesses.front().input);
      if (IsAFewScalars(groups_.graph()[accesses.front().input]) && moves_.CanBeJoined(producer) &&
          guard_.AwaitingCollective(producer) == guard_.AwaitingCollective(unit)) {
        producers.push_back(producer);
      }
    });
    if (producers.empty()) return false;
    std::ranges::sort(producers, std::greater(), [&](NodeId each) { return groups_.position(each); });
    producers.erase(std::unique(producers.begin(), producers.end()), producers.end());
    const uint32_t ready = ReadyAt(unit);
    return std::ranges::any_of(producers | std::views::take(kTuning.horizontal_partners), [&](NodeId each) {
      const Direction direction = WayToMeet(each, unit, ready, Edges::kDirect);
      return direction != Direction::kNone && moves_.TryJoinNeighbours(each, unit, merged_) &&
             JoinIfItPays(each, unit, direction);
    });
  }

  // The first position after all that the group waits for.
  uint32_t ReadyAt(NodeId unit) {
    uint32_t ready = 0;
    groups_.ForEachPredecessor(unit, [&](NodeId each) { ready = std::max(ready, groups_.position(each) + 1); });
    return ready;
  }

  Direction WayToMeet(NodeId partner, NodeId unit, uint32_t ready, Edges edges) {
    const uint32_t slack = edges == Edges::kDirect ? 1 : 0;
    const uint32_t up = groups_.position(partner);
    if (up + slack >= ready && guard_.CanMoveUp(unit, up)) return Direction::kUp;
    const bool down = IsUnusedBefore(partner, groups_.position(unit) + 1 - slack) &&
                      guard_.CanMoveDown(partner, groups_.position(unit));
    return down ? Direction::kDown : Direction::kNone;
  }

  bool JoinIfItPays(NodeId partner, NodeId unit, Direction direction) {
    if (merged_.price_ps >= groups_.group(partner).price_ps + groups_.group(unit).price_ps) return false;
    if (!guard_.NeedsNoMoreOutputs(merged_.summary, partner, unit)) return false;
    if (direction == Direction::kUp) {
      guard_.MoveUp(unit, groups_.position(partner));
    } else {
      guard_.MoveDown(partner, groups_.position(unit));
    }
    groups_.MoveInto(partner, unit, merged_);
    return true;
  }

  // Gives up on a group with very many users, which is unlikely to be free to move anyway.
  bool IsUnusedBefore(NodeId partner, uint32_t position) {
    int users = 0;
    return groups_.AllSuccessors(partner, [&](NodeId each) {
      return ++users <= kTuning.most_users_to_move_down && groups_.position(each) >= position;
    });
  }

  Moves& moves_;
  GroupGraph& groups_;
  ScheduleGuard guard_;
  absl::flat_hash_map<std::pair<int64_t, NodeId>, std::vector<NodeId>> open_;
  OpenGroup merged_;
};

}  // namespace

void FuseHorizontally(Moves& moves, const Seeded& seeded, Partners partners) {
  GroupGraph& groups = moves.groups();
  const auto joinable = [&](NodeId node) { return moves.CanBeJoined(node); };
  if (std::ranges::count_if(groups.nodes(), joinable) > 1 && !moves.deadline().HasPassed())
    HorizontalFusion(moves, seeded).Run(partners);
  if (partners == Partners::kAlsoProducersOfScalars) groups.RemoveUnusedCopies();
}

}  // namespace hlofuse
