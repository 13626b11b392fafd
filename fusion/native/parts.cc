// Stage outputs share a part if one reads the other's buffer, or if they gain by computing a value once for both.

#include <algorithm>
#include <utility>

#include "hlofuse/fusion/native/draft.h"
#include "hlofuse/fusion/native/scans.h"

namespace hlofuse::native {
namespace {

constexpr int kNoOutput = -1;

// A set of outputs that will be one part.
struct Component {
  int parent = kNoOutput;
  int epilogue = kNoOutput;
  int64_t partitions = 0;
  int64_t element_partitions = 0;  // A divisor, for which a block's elements are runs in every stage.
  int64_t elements = 0;            // Of the largest loop.
  std::optional<ReductionDimensions> reduction;
  bool needs_runs = false;  // Its tiles cannot be boxes.
  bool transposes = false;
};

class PartFormer {
 public:
  explicit PartFormer(Draft& draft)
      : draft_(draft),
        body_(draft.body),
        outputs_(draft.outputs),
        states_(body_, draft.memory),
        components_(outputs_.size(), &draft.memory) {}

  void Run() {
    for (const OpId id : body_.ids()) {
      if (!body_[id].is_given || draft_.output_of[id] != kNoOutput) FollowKeptValues(id);
    }
    if (std::ranges::any_of(outputs_, &StageOutput::is_kept)) {
      for (const OpId id : body_.ids() | std::views::reverse) JoinDependents(id);
    }
    for (const auto& [feeder, epilogue] : feeds_) Feed(Find(feeder), epilogue);
    if (outputs_.size() > 1) {
      for (const OpId id : body_.ids() | std::views::reverse) JoinSiblings(id);
    }
    MakeParts();
  }

 private:
  struct State {
    // From the nearest kept values upstream.
    int64_t partitions = 0;
    int64_t elements = 0;
    int level = 0;
    bool after_blocks = false;  // It cannot be had until other blocks have finished.
    bool transposes = false;
    bool is_tiled_transpose = false;
    // Stage outputs that compute it: one in a part, one in an epilogue, and one in step with its own loop.
    int user = kNoOutput;
    int epilogue_user = kNoOutput;
    int owner = kNoOutput;
    int scatter = kNoOutput;  // One whose indices it is.
    OpId transpose;           // A tiled one that reads it.
  };

  StageOutput& output(int number) { return outputs_[static_cast<size_t>(number)]; }
  Component& component(int number) { return components_[static_cast<size_t>(number)]; }
  int Find(int number) {
    for (; component(number).parent != kNoOutput; number = component(number).parent) {
      if (const int next = component(component(number).parent).parent; next != kNoOutput)
        component(number).parent = next;
    }
    return number;
  }

  void Absorb(State& into, const Link& link, int64_t partitions) const {
    const State& from = states_[link.operand];
    into.transposes |= link.in_step && from.transposes;
    if (from.partitions == 0) return;
    into.partitions = Gcd(into.partitions, Gcd(from.partitions, partitions));
    into.elements = std::max(into.elements, from.elements);
    into.level = std::max(into.level, from.level);
    into.after_blocks |= from.after_blocks;
  }

  void FollowKeptValues(OpId id) {
    State& state = states_[id];
    for (const Link& each : body_.links(id)) Absorb(state, each, each.partitions);
    state.is_tiled_transpose = IsTiledTranspose(body_, id);
    state.transposes |= state.is_tiled_transpose;
    if (draft_.output_of[id] == kNoOutput) return;

    StageOutput& own = output(draft_.output_of[id]);
    State seen;
    for (const Link& each : own.Links(body_)) Absorb(seen, each, PartitionsOfOperand(body_, own, each));
    own.level = seen.level;
    own.partitions = seen.partitions;
    own.in_epilogue = seen.after_blocks || (own.ends_small && seen.partitions != 0 &&
                                            !EnoughBlocks(seen.partitions, seen.elements, draft_.device));
    StartComponent(own, component(draft_.output_of[id]));
    if (!own.is_kept) return;
    state = {.partitions = body_[id].permutes_results             ? 1
                           : own.kind == StageOutput::Kind::kScan ? component(draft_.output_of[id]).element_partitions
                                                                  : body_[id].size,
             .elements = std::max(seen.elements, draft_.LoopSize(own)),
             .level = seen.level + 1,
             .after_blocks = own.in_epilogue || own.kind == StageOutput::Kind::kSpread,
             .is_tiled_transpose = state.is_tiled_transpose};
  }

  void StartComponent(const StageOutput& own, Component& component) const {
    const Op& op = body_[own.op];
    const bool reduces = own.kind == StageOutput::Kind::kReduce || own.kind == StageOutput::Kind::kSpread;
    component.elements = draft_.LoopSize(own);
    const int64_t runs = reduces ? PartitionsOfOperand(body_, own, body_.links(own.op).front())
                         : own.kind == StageOutput::Kind::kScan ? op.size / AsScan(body_, own.op)->length
                                                                : component.elements;
    component.partitions =
        own.in_epilogue ? 1 : Gcd(own.partitions, own.kind == StageOutput::Kind::kReduce ? op.size : runs);
    component.element_partitions = Gcd(component.partitions, runs);
    component.reduction = op.reduction && reduces ? op.reduction : std::nullopt;
    const bool is_total = own.kind == StageOutput::Kind::kSpread && op.size == 1;
    component.needs_runs = own.partitions != 0 || own.concatenate ||
                           (!is_total && (own.kind != StageOutput::Kind::kElements || own.is_kept));
    component.transposes = states_[own.looped].transposes;
  }

  void Unite(int a, int b) {
    a = Find(a);
    b = Find(b);
    if (a == b) return;
    Component& into = component(a);
    Component& from = component(b);
    from.parent = a;
    into.partitions = Gcd(into.partitions, from.partitions);
    into.element_partitions = Gcd(into.element_partitions, from.element_partitions);
    into.elements = std::max(into.elements, from.elements);
    into.reduction = into.reduction ? into.reduction : from.reduction;
    into.needs_runs |= from.needs_runs;
    into.transposes |= from.transposes;
    if (from.epilogue != kNoOutput) Feed(a, from.epilogue);
  }

  // A block counts itself once, so a part has one epilogue.
  void Feed(int feeder, int epilogue) { Claim(component(feeder).epilogue, epilogue); }

  void Claim(int& slot, int number) {
    if (number == kNoOutput) return;
    if (slot != kNoOutput) Unite(slot, number);
    slot = number;
  }

  void Use(const Link& link, int user, int epilogue_user) {
    State& state = states_[link.operand];
    if (state.partitions == 0) return;
    Claim(state.user, user);
    Claim(state.epilogue_user, epilogue_user);
  }

  void JoinDependents(OpId id) {
    const State& state = states_[id];
    const int number = draft_.output_of[id];
    if (state.partitions != 0 && (number == kNoOutput || !output(number).is_kept)) {
      for (const Link& each : body_.links(id)) Use(each, state.user, state.epilogue_user);
    }
    if (number == kNoOutput) return;
    StageOutput& own = output(number);
    for (const Link& each : own.Links(body_))
      Use(each, own.in_epilogue ? kNoOutput : number, own.in_epilogue ? number : kNoOutput);
    if (!own.is_kept) return;
    const int peer = own.in_epilogue ? state.epilogue_user : state.user;
    own.read_in_part = peer != kNoOutput;
    own.read_by_epilogue = !own.in_epilogue && state.epilogue_user != kNoOutput;
    if (own.read_in_part) Unite(number, peer);
    if (own.read_by_epilogue) feeds_.emplace_back(number, state.epilogue_user);
  }

  void Offer(OpId id, int number) {
    int& owner = states_[id].owner;
    if (owner == kNoOutput) owner = number;
    if (owner != number) UniteSiblings(Find(owner), Find(number));
  }

  void UniteSiblings(int a, int b) {
    const Component& first = component(a);
    const Component& second = component(b);
    if (a == b || (first.transposes && second.needs_runs && !first.needs_runs) ||
        (second.transposes && first.needs_runs && !second.needs_runs)) {
      return;
    }
    const bool differ = first.reduction && second.reduction && first.reduction != second.reduction;
    const int64_t partitions =
        differ ? Gcd(first.element_partitions, second.element_partitions) : Gcd(first.partitions, second.partitions);
    if (partitions < std::min(first.partitions, second.partitions) &&
        !EnoughBlocks(partitions, std::max(first.elements, second.elements), draft_.device)) {
      return;
    }
    Unite(a, b);
    component(a).partitions = partitions;
  }

  // A tile is a box of the results, so two different transposes of one array would each read a box of their own.
  bool SharesTile(OpId id, OpId operand) {
    if (!states_[id].is_tiled_transpose) return false;
    OpId& first = states_[operand].transpose;
    if (!first) first = id;
    return body_[first].shape == body_[id].shape &&
           std::ranges::equal(body_[first].instruction->dimensions(), body_[id].instruction->dimensions());
  }

  // Whether the op reads most of its operand, at about the time when a stage in step with that would. One of the two
  // then finds it in a register or a cache.
  bool ReadsNearby(OpId id, const Link& link) const {
    const Opcode opcode = body_[id].opcode;
    if (opcode == Opcode::kReverse) return link.partitions > 1;
    const auto [less, more] = std::minmax(body_[id].size, body_[link.operand].size);
    return (opcode == Opcode::kPad || opcode == Opcode::kSlice) && less > more - more / 8;
  }

  void JoinSiblings(OpId id) {
    const int number = draft_.output_of[id];
    if (number != kNoOutput && !output(number).in_epilogue && output(number).kind == StageOutput::Kind::kScatter) {
      // Scatters with the same indices read them once.
      int& first = states_[body_.operand(id, 1)].scatter;
      if (first == kNoOutput) first = number;
      if (body_[output(first).looped].size == body_[output(number).looped].size)
        UniteSiblings(Find(first), Find(number));
    } else if (number != kNoOutput && !output(number).in_epilogue) {
      const StageOutput& own = output(number);
      Offer(own.looped, number);
      const size_t others = own.kind == StageOutput::Kind::kReduce ? body_.links(id).size() / 2 : 0;
      for (const Link& each : body_.links(id).first(others)) Offer(each.operand, number);
    }
    const int owner = states_[id].owner;
    if (owner == kNoOutput) return;
    for (const Link& each : body_.links(id)) {
      const Opcode opcode = body_[each.operand].opcode;
      const bool is_free = opcode == Opcode::kBroadcast || opcode == Opcode::kIota || opcode == Opcode::kConstant;
      if (!is_free && (each.in_step || ReadsNearby(id, each) || SharesTile(id, each.operand)))
        Offer(each.operand, owner);
    }
  }

  void MakeParts() {
    struct Key {
      bool is_epilogue;
      int epilogue;
      int component;
      int output;
      auto operator<=>(const Key&) const = default;
    };
    std::pmr::vector<Key> keys(&draft_.memory);
    keys.reserve(outputs_.size());
    for (int number = 0; number < std::ssize(outputs_); ++number) {
      const int own = Find(number);
      const int epilogue = output(number).in_epilogue             ? own
                           : component(own).epilogue == kNoOutput ? kNoOutput
                                                                  : Find(component(own).epilogue);
      keys.push_back({output(number).in_epilogue, epilogue, -own, -number});
    }
    std::ranges::sort(keys);
    int last_epilogue = kNoOutput;
    size_t epilogue_count = 0;
    std::pmr::vector<const StageOutput*> members(&draft_.memory);
    members.reserve(outputs_.size());
    draft_.parts.reserve(static_cast<size_t>(std::ranges::count(components_, kNoOutput, &Component::parent)));
    draft_.buffers.reserve(2 * outputs_.size());
    for (size_t at = 0; at < keys.size(); ++at) {
      const Key& key = keys[at];
      members.push_back(&output(-key.output));
      if (at + 1 < keys.size() && keys[at + 1].component == key.component) continue;
      PartDraft& part = draft_.parts.emplace_back(draft_.memory);
      part.is_epilogue = key.is_epilogue;
      part.partitions = component(-key.component).partitions;
      if (!key.is_epilogue && key.epilogue != kNoOutput) {
        if (std::exchange(last_epilogue, key.epilogue) != key.epilogue) ++epilogue_count;
        part.part.epilogue = epilogue_count - 1;
      }
      FormStages(draft_, part, members);
      members.clear();
      draft_.has_untiled_transpose |= component(-key.component).transposes && component(-key.component).needs_runs;
      if (component(-key.component).transposes && !component(-key.component).needs_runs &&
          draft_.residency != Residency::kNothing)
        TileTransposes(draft_, part);
    }
  }

  Draft& draft_;
  const Body& body_;
  std::span<StageOutput> outputs_;
  OpTable<State> states_;
  std::pmr::vector<Component> components_;  // By output.
  std::pmr::vector<std::pair<int, int>> feeds_{&draft_.memory};
};

}  // namespace

void FormParts(Draft& draft) { PartFormer(draft).Run(); }

}  // namespace hlofuse::native
