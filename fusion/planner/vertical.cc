// Pricing a producer means trying it in each of its users, so prices are made as late as possible. A producer is
// queued by a guess at its saving, priced when it reaches the front, and sent back once if the guess was too high. One
// that does not pay is parked until a neighbour changes.
#include "hlofuse/fusion/planner/vertical.h"

#include <algorithm>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

#include "hlofuse/fusion/facts/streaming.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse {
namespace {

// The merges that pricing made are kept for this many users, and made again for the rest.
constexpr size_t kKeptTrials = 32;

// The first pass copies only the producers that widen their data, such as casts, and repeats no large one under a
// broadcast. The others first gather what feeds them alone, so that the second pass knows the whole cost of a copy.
enum class Scope : uint8_t { kNoCostlyCopies, kAll };

class VerticalFusion {
 public:
  explicit VerticalFusion(Moves& moves) : moves_(moves), groups_(moves.groups()), states_(groups_.node_count()) {}

  void Run() {
    woken_.reserve(groups_.node_count());
    for (const NodeId node : groups_.nodes()) {
      if (groups_.is_group(node)) woken_.push_back(node);
    }
    RunPass();
    scope_ = Scope::kAll;
    for (const NodeId each : put_off_) {
      if (!std::exchange(state(each).put_off, false)) continue;
      state(each).parked = false;
      woken_.push_back(each);
    }
    RunPass();
  }

 private:
  struct Entry {
    int64_t saving_ps;
    NodeId unit;  // Ties go to the later one, so that consumers grow by small producers.

    // One wide integer compares without a branch.
    __uint128_t key() const { return __uint128_t{static_cast<uint64_t>(saving_ps)} << 64 | unit.index(); }
    friend bool operator==(const Entry&, const Entry&) = default;
    friend bool operator<(const Entry& a, const Entry& b) { return a.key() < b.key(); }
  };
  struct State {
    uint8_t pricings = 0;
    uint8_t postponements = 0;
    bool put_off = false;  // Until the second pass.
    bool parked = false;
    bool sent_back = false;
  };

  State& state(NodeId unit) { return states_[groups_.index(unit)]; }
  NodeId ValueOf(NodeId unit) { return groups_.group(unit).summary.roots.front().node; }

  void RunPass() {
    while (!woken_.empty()) {
      StartRound();
      while (const std::optional<Entry> next = Pop()) {
        if (moves_.deadline().HasPassed()) return;
        Visit(next->unit);
      }
    }
  }

  // The guess is a launch, a write and a read.
  void StartRound() {
    guessed_.reserve(woken_.size());
    for (const NodeId unit : woken_) {
      if (!groups_.is_group(unit) || groups_.is_pinned(ValueOf(unit))) continue;
      guessed_.push_back({StreamingTimePs(2 * groups_.graph()[ValueOf(unit)].bytes, groups_.graph().device()), unit});
    }
    woken_.clear();
    std::sort(guessed_.begin(), guessed_.end());
  }

  std::optional<Entry> Front() const {
    if (priced_.empty()) return guessed_.empty() ? std::nullopt : std::optional(guessed_.back());
    return guessed_.empty() ? priced_.top() : std::max(priced_.top(), guessed_.back());
  }

  std::optional<Entry> Pop() {
    const std::optional<Entry> front = Front();
    if (!priced_.empty() && front == priced_.top()) {
      priced_.pop();
    } else if (front) {
      guessed_.pop_back();
    }
    return front;
  }

  void Visit(NodeId producer) {
    State& own = state(producer);
    groups_.CollectUsers(ValueOf(producer), users_);
    if (scope_ == Scope::kNoCostlyCopies && groups_.group(producer).shrinks_data && users_.size() > 1) {
      PutOff(producer);
      return;
    }
    own.put_off = false;
    const std::optional<int64_t> saving = ++own.pricings <= kTuning.most_pricings ? Price(producer) : std::nullopt;
    if (!saving || *saving < 0) {
      own.parked = own.pricings < kTuning.most_pricings;
      return;
    }
    if (scope_ == Scope::kNoCostlyCopies && IsLargeAndRepeated(producer)) {
      PutOff(producer);
      return;
    }
    const std::optional<Entry> rival = Front();
    if (rival && *saving < rival->saving_ps - rival->saving_ps / 4 && !std::exchange(own.sent_back, true)) {
      priced_.push({*saving, producer});
      return;
    }
    Commit(producer);
  }

  void PutOff(NodeId producer) {
    State& own = state(producer);
    own.parked = ++own.postponements < kTuning.most_pricings;
    if (!std::exchange(own.put_off, true)) put_off_.push_back(producer);
  }

  // In its first user, once it has been priced.
  bool IsLargeAndRepeated(NodeId producer) {
    const OpenGroup& own = groups_.group(producer);
    return own.shrinks_data && groups_.graph()[ValueOf(producer)].bytes > kTuning.large_part_bytes &&
           RepeatedFlops(own.summary.flops, groups_.group(users_.front()).summary.flops, Trial(0).summary.flops) > 0;
  }

  bool MustJoin(NodeId producer) { return groups_.group(producer).summary.totals.control_edge_ends > 0; }

  OpenGroup& Trial(size_t user) {
    if (trials_.size() <= std::min(user, kKeptTrials)) trials_.emplace_back();
    return trials_[std::min(user, kKeptTrials)];
  }

  // What it saves to compute the producer in all of `users_`, and no longer on its own.
  std::optional<int64_t> Price(NodeId producer) {
    const bool joins = MustJoin(producer) && users_.size() == 1 && groups_.group(producer).summary.roots.size() == 1;
    if (users_.empty() || (!joins && !moves_.CanBeInlined(producer))) return std::nullopt;
    const OpenGroup& own = groups_.group(producer);
    int64_t saving = own.price_ps;
    for (size_t i = 0; i < users_.size(); ++i) {
      OpenGroup& merged = Trial(i);
      if (!(joins ? moves_.TryJoin(producer, users_[i], merged) : moves_.TryInline(producer, users_[i], merged)))
        return std::nullopt;
      saving += groups_.group(users_[i]).price_ps - merged.price_ps;
    }
    return saving;
  }

  void Commit(NodeId producer) {
    if (MustJoin(producer)) {
      WakeAround(moves_.Join(producer, users_.front(), Trial(0)));
      return;
    }
    for (size_t i = 0; i < users_.size(); ++i) {
      OpenGroup& merged = Trial(i);
      if (i >= kKeptTrials) static_cast<void>(moves_.TryInline(producer, users_[i], merged));
      if (users_.size() > 1) groups_.MarkCopy(ValueOf(producer), merged);
      if (i + 1 < users_.size()) {
        groups_.CopyInto(producer, users_[i], merged);
      } else {
        groups_.MoveInto(producer, users_[i], merged);
      }
    }
    for (const NodeId each : users_) WakeAround(each);
  }

  void WakeAround(NodeId unit) {
    const auto wake = [&](NodeId each) {
      if (std::exchange(state(each).parked, false)) woken_.push_back(each);
    };
    wake(unit);
    for (const Access& each : groups_.group(unit).summary.accesses) wake(each.input);
  }

  Moves& moves_;
  GroupGraph& groups_;
  Scope scope_ = Scope::kNoCostlyCopies;
  std::vector<NodeId> put_off_;
  std::vector<State> states_;
  std::vector<NodeId> woken_;
  std::vector<Entry> guessed_;  // Sorted, the best last.
  std::priority_queue<Entry> priced_;
  std::vector<NodeId> users_;
  std::vector<OpenGroup> trials_;
};

}  // namespace

void FuseVertically(Moves& moves) { VerticalFusion(moves).Run(); }

}  // namespace hlofuse
