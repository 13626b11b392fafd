#include "hlofuse/fusion/planner/multi_output.h"

#include <algorithm>
#include <ranges>
#include <vector>

namespace hlofuse {
namespace {

// How many partners a group is tried with at one value, so that very many users cost only linear time.
constexpr size_t kMaxPartners = 8;

class MultiOutputFusion {
 public:
  explicit MultiOutputFusion(Moves& moves) : moves_(moves), groups_(moves.groups()), graph_(groups_.graph()) {}

  // Consumers first: once they are joined, their producer has fewer users to choose from.
  void Run() {
    for (const NodeId value : groups_.nodes() | std::views::reverse) {
      if (!IsInMemory(value)) continue;
      CollectReaders(value);
      if (graph_[value].elements > 1) JoinSiblings();
      JoinProducer(groups_.UnitOf(value));
    }
  }

 private:
  // Only groups with equal loop sizes can share a kernel.
  struct Reader {
    int64_t loop_size;
    uint32_t position;
    NodeId unit;
    friend auto operator<=>(const Reader&, const Reader&) = default;
  };

  bool IsInMemory(NodeId value) {
    const NodeId unit = groups_.UnitOf(value);
    if (!groups_.is_group(unit)) return groups_.is_unit(value);
    return std::ranges::binary_search(groups_.group(unit).summary.roots, value, {}, &Root::node);
  }

  bool CanJoin(NodeId unit) {
    if (!groups_.is_group(unit)) return false;
    const Emitter emitter = groups_.group(unit).emitter;
    return emitter != Emitter::kScatter && emitter != Emitter::kInPlaceUpdate;
  }

  int64_t LoopSize(NodeId unit) {
    const Root& root = groups_.group(unit).summary.roots.front();
    const NodeId hero = HeroOf(graph_, root);
    return Output{graph_[root.node].instruction, hero ? graph_[hero].hero : nullptr}.loop_shape().element_count;
  }

  void CollectReaders(NodeId value) {
    groups_.CollectUsers(value, users_);
    readers_.clear();
    for (const NodeId each : users_) {
      if (CanJoin(each)) readers_.push_back({LoopSize(each), groups_.position(each), each});
    }
    std::ranges::sort(readers_);
  }

  // Negative if the two cannot be joined.
  int64_t Saving(NodeId a, NodeId b) {
    if (!moves_.TryJoin(a, b, merged_)) return -1;
    return groups_.group(a).time_ps + groups_.group(b).time_ps - merged_.time_ps;
  }

  // Each reader joins the nearest earlier one that takes it. Leaves the survivors in `readers_`.
  void JoinSiblings() {
    size_t survivors = 0;
    for (const Reader reader : readers_) {
      bool joined = false;
      for (size_t back = 1; !joined && back <= std::min(survivors, kMaxPartners); ++back) {
        Reader& partner = readers_[survivors - back];
        if (partner.loop_size != reader.loop_size) break;
        joined = Saving(partner.unit, reader.unit) >= 0;
        if (joined) partner.unit = moves_.Join(partner.unit, reader.unit, merged_);
      }
      if (!joined) readers_[survivors++] = reader;
    }
    readers_.resize(survivors);
  }

  // Later readers mostly depend on earlier ones, so the earliest are tried.
  void JoinProducer(NodeId producer) {
    if (readers_.empty() || !CanJoin(producer)) return;
    const int64_t loop_size = LoopSize(producer);
    NodeId best;
    NodeId last_tried;
    int64_t best_saving = -1;
    size_t tries = 0;
    for (const Reader& each : readers_) {
      if (each.loop_size != loop_size && readers_.size() > 1) continue;
      if (++tries > kMaxPartners) break;
      last_tried = each.unit;
      if (const int64_t saving = Saving(producer, each.unit); saving > best_saving) {
        best_saving = saving;
        best = each.unit;
      }
    }
    if (best && (best == last_tried || Saving(producer, best) >= 0)) moves_.Join(producer, best, merged_);
  }

  Moves& moves_;
  GroupGraph& groups_;
  const Graph& graph_;
  std::vector<NodeId> users_;
  std::vector<Reader> readers_;
  OpenGroup merged_;
};

}  // namespace

void FuseMultiOutput(Moves& moves) { MultiOutputFusion(moves).Run(); }

}  // namespace hlofuse
