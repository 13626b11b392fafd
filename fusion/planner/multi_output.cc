#include "hlofuse/fusion/planner/multi_output.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "hlofuse/fusion/tuning.h"

namespace hlofuse {
namespace {

class MultiOutputFusion {
 public:
  explicit MultiOutputFusion(Moves& moves) : moves_(moves), groups_(moves.groups()), graph_(groups_.graph()) {}

  // Consumers first: once they are joined, their producer has fewer users to choose from.
  void Run() {
    moves_.order().IndexLongestPath();
    for (const NodeId value : groups_.nodes() | std::views::reverse) {
      if (!groups_.IsInMemory(value)) continue;
      if (moves_.deadline().HasPassed()) break;
      CollectReaders(value);
      if (users_.empty()) continue;
      if (graph_[value].elements > 1) JoinSiblings();
      if (groups_.is_group(groups_.UnitOf(value))) StoreOrCopy(value);
    }
    groups_.RemoveUnusedCopies();
  }

 private:
  // Only groups with equal loop sizes can share a kernel.
  struct Reader {
    int64_t loop_size;
    uint32_t position;
    NodeId unit;
    friend auto operator<=>(const Reader&, const Reader&) = default;
  };

  void CollectReaders(NodeId value) {
    groups_.CollectUsers(value, users_);
    readers_.clear();
    for (const NodeId each : users_) {
      if (moves_.CanBeJoined(each)) readers_.push_back({moves_.LoopSize(each), groups_.position(each), each});
    }
    std::ranges::sort(readers_);
  }

  // Negative if the two cannot be joined.
  int64_t Saving(NodeId a, NodeId b) {
    if (!moves_.TryJoin(a, b, merged_)) return -1;
    return groups_.group(a).price_ps + groups_.group(b).price_ps - merged_.price_ps;
  }

  // Each reader joins the nearest earlier one that takes it. Leaves the survivors in `readers_`.
  void JoinSiblings() {
    size_t survivors = 0;
    for (const Reader reader : readers_) {
      bool joined = false;
      for (size_t back = 1; !joined && back <= std::min(survivors, kTuning.multi_output_partners); ++back) {
        Reader& partner = readers_[survivors - back];
        if (partner.loop_size != reader.loop_size) break;
        joined = Saving(partner.unit, reader.unit) >= 0;
        if (joined) partner.unit = moves_.Join(partner.unit, reader.unit, merged_);
      }
      if (!joined) readers_[survivors++] = reader;
    }
    readers_.resize(survivors);
  }

  struct Choice {
    NodeId consumer;
    int64_t saving_ps = -1;
    bool is_last_trial = false;  // So that it can be carried out as it is.
  };

  // Later readers mostly depend on earlier ones, so the earliest are tried.
  Choice BestConsumer(NodeId producer) {
    Choice best;
    if (!moves_.CanBeJoined(producer)) return best;
    const int64_t loop_size = moves_.LoopSize(producer);
    size_t tries = 0;
    for (const Reader& each : readers_) {
      if (each.loop_size != loop_size && readers_.size() > 1) continue;
      if (++tries > kTuning.multi_output_partners) break;
      const int64_t saving = Saving(producer, each.unit);
      if (saving > best.saving_ps) best = {each.unit, saving};
      best.is_last_trial = best.consumer == each.unit;
    }
    return best;
  }

  bool GainsByCopy(NodeId producer, NodeId user) {
    if (!groups_.is_group(user) || !moves_.TryInline(producer, user, copy_)) return false;
    const int64_t before = groups_.group(user).price_ps;
    return before - copy_.price_ps > before / kTuning.least_copy_gain_divisor;
  }

  // A value that stays in memory can be one user's extra output, and others can recompute it from smaller inputs.
  void StoreOrCopy(NodeId value) {
    const NodeId producer = groups_.UnitOf(value);
    Choice join = BestConsumer(producer);
    if (!groups_.group(producer).shrinks_data && moves_.CanBeInlined(producer)) {
      groups_.CollectUsers(value, users_);
      for (const NodeId user : users_) {
        // The partner of a join computes the value anyway.
        if (user == join.consumer || !GainsByCopy(producer, user)) continue;
        groups_.MarkCopy(value, copy_);
        groups_.MarkCopy(value, groups_.group(producer));
        groups_.CopyInto(producer, user, copy_);
        join.is_last_trial = false;
      }
      groups_.RemoveIfUnusedCopy(producer);
    }
    if (join.consumer && (join.is_last_trial || Saving(producer, join.consumer) >= 0))
      moves_.Join(producer, join.consumer, merged_);
  }

  Moves& moves_;
  GroupGraph& groups_;
  const Graph& graph_;
  std::vector<NodeId> users_;
  std::vector<Reader> readers_;
  OpenGroup merged_;
  OpenGroup copy_;
};

}  // namespace

void FuseMultiOutput(Moves& moves) { MultiOutputFusion(moves).Run(); }

}  // namespace hlofuse
