// Pairs that share more bytes go first, and among those the smaller. A trial costs as much as its two groups are long,
// so this also makes a long chain grow as a balanced tree.
#include "hlofuse/fusion/planner/neighbours.h"

#include <algorithm>
#include <bit>
#include <queue>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/planner/overwrites.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse {
namespace {

// Pairs come roughly in the order of their units, so a table for each stretch of units stays in the cache.
constexpr size_t kUnitsPerTable = 4096;

struct Pair {
  int worth;  // The logarithm of the shared bytes, to base 4.
  int32_t members;
  NodeId a;
  NodeId b;
  NodeId value;  // What they share.

  // The best is the greatest.
  friend bool operator<(const Pair& x, const Pair& y) {
    return std::tie(x.worth, y.members, y.a, y.b, x.value) < std::tie(y.worth, x.members, x.a, x.b, y.value);
  }
};

// Few pairs are put back, so only those go into a heap. One of all the pairs would miss the cache at each level.
class PairQueue {
 public:
  explicit PairQueue(std::vector<Pair> pairs) : sorted_(std::move(pairs)) { std::sort(sorted_.begin(), sorted_.end()); }

  bool empty() const { return sorted_.empty() && put_back_.empty(); }
  void PutBack(const Pair& pair) { put_back_.push(pair); }

  Pair TakeBest() {
    const bool is_sorted = put_back_.empty() || (!sorted_.empty() && put_back_.top() < sorted_.back());
    const Pair best = is_sorted ? sorted_.back() : put_back_.top();
    is_sorted ? sorted_.pop_back() : put_back_.pop();
    return best;
  }

 private:
  std::vector<Pair> sorted_;
  std::priority_queue<Pair> put_back_;
};

class NeighbourFusion {
 public:
  explicit NeighbourFusion(Moves& moves) : moves_(moves), groups_(moves.groups()), graph_(groups_.graph()) {}

  void Run() {
    groups_.CollectUnitsInOrder(users_);
    OrderReadersBeforeUpdates(groups_, users_);
    moves_.order().IndexLongestPath();
    for (const NodeId value : groups_.nodes()) {
      if (groups_.IsInMemory(value)) ListPairs(value);
    }
    for (int round = 0; round < kTuning.neighbour_rounds && RunRound(); ++round) {
    }
  }

 private:
  int32_t Members(NodeId a, NodeId b) {
    return groups_.group(a).summary.totals.members + groups_.group(b).summary.totals.members;
  }

  void List(NodeId a, NodeId b, NodeId value, double bytes) {
    const int worth = static_cast<int>(std::bit_width(static_cast<uint64_t>(std::min(bytes, 1e18)))) / 2;
    waiting_.push_back({worth, Members(a, b), a, b, value});
  }

  void ListPairs(NodeId value) {
    groups_.CollectUsers(value, users_);
    std::erase_if(users_, [&](NodeId each) { return !groups_.is_group(each); });
    std::ranges::sort(users_, {}, [&](NodeId each) { return groups_.position(each); });
    const Node& node = graph_[value];
    if (const NodeId producer = groups_.UnitOf(value); groups_.is_group(producer)) {
      // The results of a variadic op are of no use to anyone until they are taken apart.
      for (const NodeId each : users_) List(producer, each, value, node.shape().is_tuple() ? 1e18 : 2 * node.bytes);
    }
    if (node.elements <= 1 || node.shape().is_tuple()) return;
    std::erase_if(users_, [&](NodeId each) { return !moves_.CanBeJoined(each); });
    for (size_t at = 1; at < users_.size(); ++at) {
      for (size_t back = 1; back <= std::min(at, kTuning.neighbour_siblings); ++back)
        List(users_[at - back], users_[at], value, node.bytes);
    }
  }

  bool IsLopsided(const Pair& pair) {
    const double larger = std::max(groups_.group(pair.a).bytes, groups_.group(pair.b).bytes);
    return IsAFewScalars(graph_[pair.value]) && larger > kTuning.small_kernel_bytes;
  }

  // Returns whether anything was joined.
  bool RunRound() {
    PairQueue queue(std::exchange(waiting_, {}));
    bool joined = false;
    while (!queue.empty() && !moves_.deadline().HasPassed()) {
      Pair pair = queue.TakeBest();
      std::tie(pair.a, pair.b) = std::minmax({groups_.UnitOf(pair.a), groups_.UnitOf(pair.b)});
      if (pair.a == pair.b || !groups_.is_group(pair.a) || !groups_.is_group(pair.b)) continue;
      const int32_t members = Members(pair.a, pair.b);
      if (2 * members > 3 * std::exchange(pair.members, members)) {
        queue.PutBack(pair);
      } else if (Join(pair)) {
        joined = true;
      } else {
        waiting_.push_back(pair);
      }
    }
    return joined;
  }

  // The members that the two had when they were last tried.
  int32_t& TriedWith(const Pair& pair) {
    const size_t table = (pair.b.index() - groups_.nodes().front().index()) / kUnitsPerTable;
    if (tried_.size() <= table) tried_.resize(table + 1);
    return tried_[table][{pair.a, pair.b}];
  }

  bool Join(const Pair& pair) {
    if (IsLopsided(pair)) return false;
    if (std::exchange(TriedWith(pair), pair.members) == pair.members) return false;
    const int64_t apart_ps = groups_.group(pair.a).price_ps + groups_.group(pair.b).price_ps;
    if (!moves_.TryJoin(pair.a, pair.b, merged_)) return false;
    // Until its last result is taken apart, a variadic op is priced as if it wrote the whole tuple too.
    if (merged_.price_ps > apart_ps && !graph_[pair.value].shape().is_tuple()) return false;
    moves_.Join(pair.a, pair.b, merged_);
    return true;
  }

  Moves& moves_;
  GroupGraph& groups_;
  const Graph& graph_;
  std::vector<Pair> waiting_;
  std::vector<absl::flat_hash_map<std::pair<NodeId, NodeId>, int32_t>> tried_;
  std::vector<NodeId> users_;
  OpenGroup merged_;
};

}  // namespace

void FuseNeighbours(Moves& moves) {
  NeighbourFusion(moves).Run();
  moves.groups().RemoveUnusedCopies();
}

}  // namespace hlofuse
