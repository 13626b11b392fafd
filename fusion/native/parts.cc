// Sinks share a part if one reads the other's home, or if they gain by computing a value once for both.

#include <algorithm>
#include <utility>

#include "hlofuse/fusion/native/draft.h"

namespace hlofuse::native {
namespace {

constexpr int kNoSink = -1;

// A set of sinks that will be one part.
struct Crew {
  int parent = kNoSink;
  int tail = kNoSink;
  int64_t granules = 0;
  int64_t element_granules = 0;  // A divisor, for which a block's elements are runs in every sweep.
  int64_t elements = 0;          // Of the largest loop.
  std::optional<ReductionDimensions> reduction;
  bool needs_runs = false;  // Its tiles cannot be boxes.
  bool transposes = false;
};

class PartFormer {
 public:
  explicit PartFormer(Draft& draft)
      : draft_(draft),
        body_(draft.body),
        sinks_(draft.sinks),
        states_(body_, draft.memory),
        crews_(sinks_.size(), &draft.memory) {}

  void Run() {
    for (const OpId id : body_.ids()) {
      if (!body_[id].is_given || draft_.sink_of[id] != kNoSink) FollowKeptValues(id);
    }
    if (std::ranges::any_of(sinks_, &Sink::is_kept)) {
      for (const OpId id : body_.ids() | std::views::reverse) JoinDependents(id);
    }
    for (const auto& [feeder, tail] : feeds_) Feed(Find(feeder), tail);
    if (sinks_.size() > 1) {
      for (const OpId id : body_.ids() | std::views::reverse) JoinSiblings(id);
    }
    MakeParts();
  }

 private:
  struct State {
    // From the nearest kept values upstream.
    int64_t granules = 0;
    int64_t elements = 0;
    int level = 0;
    bool after_blocks = false;  // It cannot be had until other blocks have finished.
    bool transposes = false;
    bool is_tiled_transpose = false;
    // Sinks that compute it: one in a part, one in a tail, and one in step with its own loop.
    int user = kNoSink;
    int tail_user = kNoSink;
    int owner = kNoSink;
    OpId transpose;  // A tiled one that reads it.
  };

  Sink& sink(int number) { return sinks_[static_cast<size_t>(number)]; }
  Crew& crew(int number) { return crews_[static_cast<size_t>(number)]; }
  int Find(int number) {
    for (; crew(number).parent != kNoSink; number = crew(number).parent) {
      if (const int next = crew(crew(number).parent).parent; next != kNoSink) crew(number).parent = next;
    }
    return number;
  }

  // The links that a sink follows. An update leaves its buffer alone.
  std::span<const Link> LinksOf(const Sink& sink) const {
    return body_.links(sink.op).subspan(sink.kind == Sink::Kind::kWindow || sink.kind == Sink::Kind::kScatter ? 1 : 0);
  }

  void Absorb(State& into, const Link& link, int64_t granules) const {
    const State& from = states_[link.operand];
    into.transposes |= link.in_step && from.transposes;
    if (from.granules == 0) return;
    into.granules = Gcd(into.granules, Gcd(from.granules, granules));
    into.elements = std::max(into.elements, from.elements);
    into.level = std::max(into.level, from.level);
    into.after_blocks |= from.after_blocks;
  }

  void FollowKeptValues(OpId id) {
    State& state = states_[id];
    for (const Link& each : body_.links(id)) Absorb(state, each, each.granules);
    state.is_tiled_transpose = IsTiledTranspose(body_, id);
    state.transposes |= state.is_tiled_transpose;
    if (draft_.sink_of[id] == kNoSink) return;

    Sink& own = sink(draft_.sink_of[id]);
    State seen;
    for (const Link& each : LinksOf(own)) Absorb(seen, each, GranulesOfOperand(body_, own, each));
    own.level = seen.level;
    own.granules = seen.granules;
    own.in_tail = seen.after_blocks ||
                  (own.ends_small && seen.granules != 0 && !EnoughBlocks(seen.granules, seen.elements, draft_.device));
    StartCrew(own, crew(draft_.sink_of[id]));
    if (!own.is_kept) return;
    state = {.granules = body_[id].permutes_results ? 1 : body_[id].size,
             .elements = std::max(seen.elements, draft_.LoopSize(own)),
             .level = seen.level + 1,
             .after_blocks = own.in_tail || own.kind == Sink::Kind::kSpread,
             .is_tiled_transpose = state.is_tiled_transpose};
  }

  void StartCrew(const Sink& own, Crew& crew) const {
    const Op& op = body_[own.op];
    const bool reduces = own.kind == Sink::Kind::kReduce || own.kind == Sink::Kind::kSpread;
    crew.elements = draft_.LoopSize(own);
    const int64_t runs = reduces ? GranulesOfOperand(body_, own, body_.links(own.op).front()) : crew.elements;
    crew.granules = own.in_tail ? 1 : Gcd(own.granules, own.kind == Sink::Kind::kReduce ? op.size : runs);
    crew.element_granules = Gcd(crew.granules, runs);
    crew.reduction = op.reduction && reduces ? op.reduction : std::nullopt;
    const bool is_total = own.kind == Sink::Kind::kSpread && op.size == 1;
    crew.needs_runs = own.granules != 0 || (!is_total && (own.kind != Sink::Kind::kElements || own.is_kept));
    crew.transposes = states_[own.looped].transposes;
  }

  void Unite(int a, int b) {
    a = Find(a);
    b = Find(b);
    if (a == b) return;
    Crew& into = crew(a);
    Crew& from = crew(b);
    from.parent = a;
    into.granules = Gcd(into.granules, from.granules);
    into.element_granules = Gcd(into.element_granules, from.element_granules);
    into.elements = std::max(into.elements, from.elements);
    into.reduction = into.reduction ? into.reduction : from.reduction;
    into.needs_runs |= from.needs_runs;
    into.transposes |= from.transposes;
    if (from.tail != kNoSink) Feed(a, from.tail);
  }

  // A block counts itself once, so a part has one tail.
  void Feed(int feeder, int tail) { Claim(crew(feeder).tail, tail); }

  void Claim(int& slot, int number) {
    if (number == kNoSink) return;
    if (slot != kNoSink) Unite(slot, number);
    slot = number;
  }

  void Use(const Link& link, int user, int tail_user) {
    State& state = states_[link.operand];
    if (state.granules == 0) return;
    Claim(state.user, user);
    Claim(state.tail_user, tail_user);
  }

  void JoinDependents(OpId id) {
    const State& state = states_[id];
    const int number = draft_.sink_of[id];
    if (state.granules != 0 && (number == kNoSink || !sink(number).is_kept)) {
      for (const Link& each : body_.links(id)) Use(each, state.user, state.tail_user);
    }
    if (number == kNoSink) return;
    Sink& own = sink(number);
    for (const Link& each : LinksOf(own)) Use(each, own.in_tail ? kNoSink : number, own.in_tail ? number : kNoSink);
    if (!own.is_kept) return;
    const int peer = own.in_tail ? state.tail_user : state.user;
    own.read_in_part = peer != kNoSink;
    own.read_by_tail = !own.in_tail && state.tail_user != kNoSink;
    if (own.read_in_part) Unite(number, peer);
    if (own.read_by_tail) feeds_.emplace_back(number, state.tail_user);
  }

  void Offer(OpId id, int number) {
    int& owner = states_[id].owner;
    if (owner == kNoSink) owner = number;
    if (owner != number) UniteSiblings(Find(owner), Find(number));
  }

  void UniteSiblings(int a, int b) {
    const Crew& first = crew(a);
    const Crew& second = crew(b);
    if (a == b || (first.transposes && second.needs_runs && !first.needs_runs) ||
        (second.transposes && first.needs_runs && !second.needs_runs)) {
      return;
    }
    const bool differ = first.reduction && second.reduction && first.reduction != second.reduction;
    const int64_t granules =
        differ ? Gcd(first.element_granules, second.element_granules) : Gcd(first.granules, second.granules);
    if (granules < std::min(first.granules, second.granules) &&
        !EnoughBlocks(granules, std::max(first.elements, second.elements), draft_.device)) {
      return;
    }
    Unite(a, b);
    crew(a).granules = granules;
  }

  // A tile is a box of the results, so two different transposes of one array would each read a box of their own.
  bool SharesTile(OpId id, OpId operand) {
    if (!states_[id].is_tiled_transpose) return false;
    OpId& first = states_[operand].transpose;
    if (!first) first = id;
    return body_[first].shape == body_[id].shape &&
           std::ranges::equal(body_[first].instruction->dimensions(), body_[id].instruction->dimensions());
  }

  // Whether the op reads most of its operand, at about the time when a sweep in step with that would. One of the two
  // then finds it in a register or a cache.
  bool ReadsNearby(OpId id, const Link& link) const {
    const Opcode opcode = body_[id].opcode;
    if (opcode == Opcode::kReverse) return link.granules > 1;
    const auto [less, more] = std::minmax(body_[id].size, body_[link.operand].size);
    return (opcode == Opcode::kPad || opcode == Opcode::kSlice) && less > more - more / 8;
  }

  void JoinSiblings(OpId id) {
    const int number = draft_.sink_of[id];
    if (number != kNoSink && !sink(number).in_tail && sink(number).kind != Sink::Kind::kScatter) {
      const Sink& own = sink(number);
      Offer(own.looped, number);
      const size_t others = own.kind == Sink::Kind::kReduce ? body_.links(id).size() / 2 : 0;
      for (const Link& each : body_.links(id).first(others)) Offer(each.operand, number);
    }
    const int owner = states_[id].owner;
    if (owner == kNoSink) return;
    for (const Link& each : body_.links(id)) {
      const Opcode opcode = body_[each.operand].opcode;
      const bool is_free = opcode == Opcode::kBroadcast || opcode == Opcode::kIota || opcode == Opcode::kConstant;
      if (!is_free && (each.in_step || ReadsNearby(id, each) || SharesTile(id, each.operand)))
        Offer(each.operand, owner);
    }
  }

  void MakeParts() {
    struct Key {
      bool is_tail;
      int tail;
      int crew;
      int sink;
      auto operator<=>(const Key&) const = default;
    };
    std::pmr::vector<Key> keys(&draft_.memory);
    keys.reserve(sinks_.size());
    for (int number = 0; number < std::ssize(sinks_); ++number) {
      const int own = Find(number);
      const int tail = sink(number).in_tail ? own : crew(own).tail == kNoSink ? kNoSink : Find(crew(own).tail);
      keys.push_back({sink(number).in_tail, tail, -own, -number});
    }
    std::ranges::sort(keys);
    int last_tail = kNoSink;
    size_t tail_count = 0;
    std::pmr::vector<const Sink*> members(&draft_.memory);
    members.reserve(sinks_.size());
    draft_.parts.reserve(static_cast<size_t>(std::ranges::count(crews_, kNoSink, &Crew::parent)));
    draft_.homes.reserve(2 * sinks_.size());
    for (size_t at = 0; at < keys.size(); ++at) {
      const Key& key = keys[at];
      members.push_back(&sink(-key.sink));
      if (at + 1 < keys.size() && keys[at + 1].crew == key.crew) continue;
      PartDraft& part = draft_.parts.emplace_back(draft_.memory);
      part.is_tail = key.is_tail;
      part.granules = crew(-key.crew).granules;
      if (!key.is_tail && key.tail != kNoSink) {
        if (std::exchange(last_tail, key.tail) != key.tail) ++tail_count;
        part.part.tail = tail_count - 1;
      }
      FormSweeps(draft_, part, members);
      members.clear();
      draft_.has_untiled_transpose |= crew(-key.crew).transposes && crew(-key.crew).needs_runs;
      if (crew(-key.crew).transposes && !crew(-key.crew).needs_runs && draft_.residency != Residency::kNothing)
        TileTransposes(draft_, part);
    }
  }

  Draft& draft_;
  const Body& body_;
  std::span<Sink> sinks_;
  OpTable<State> states_;
  std::pmr::vector<Crew> crews_;  // By sink.
  std::pmr::vector<std::pair<int, int>> feeds_{&draft_.memory};
};

}  // namespace

void FormParts(Draft& draft) { PartFormer(draft).Run(); }

}  // namespace hlofuse::native
