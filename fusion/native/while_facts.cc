#include "hlofuse/fusion/native/while_facts.h"

#include <algorithm>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/facts/reduction.h"
#include "hlofuse/fusion/tuning.h"
#include "hlofuse/hlo/distinct.h"
#include "hlofuse/hlo/element.h"

namespace hlofuse::native {
namespace {

constexpr size_t kMostSplitsTried = 4;

// The update of a state that is a stack, or none.
OpId StackUpdate(const Body& body, const Carried& carried) {
  const OpId update = body.BehindBitcasts(carried.next);
  if (body[update].opcode != Opcode::kDynamicUpdateSlice || body[update].shape != body[body.operand(update, 0)].shape ||
      body.BehindBitcasts(body.operand(update, 0)) != carried.state) {
    return {};
  }
  for (OpId id = carried.next; id != carried.state; id = body.operand(id, 0)) {
    if (body[id].user_count != 1) return {};
  }
  const auto as_result = std::ranges::count(body.results(), carried.state);
  if (as_result > 1 || body[carried.state].user_count != 1 + as_result) return {};
  // Windows that overlapped in part would give one element to two threads.
  const Shape& window = *body[body.operand(update, 1)].shape;
  for (size_t d = 0; d < window.rank(); ++d) {
    if (window.dimensions[d] != 1 && window.dimensions[d] != body[update].shape->dimensions[d]) return {};
  }
  return update;
}

bool IsFalse(const Op& op) { return op.opcode == Opcode::kConstant && ConstantElements(*op.instruction)[0].bits == 0; }

// The array of which the condition asks whether any element is true.
OpId BehindAny(const Body& body, OpId id) {
  for (id = body.BehindBitcasts(id);; id = body.BehindBitcasts(body.operand(id, 0))) {
    const Op& op = body[id];
    bool keeps_any = op.opcode == Opcode::kReduce && SimpleCombiner(body.module(), *op.instruction) == Opcode::kOr;
    if (op.opcode == Opcode::kPad) {
      keeps_any = std::ranges::none_of(op.instruction->attributes().List(AttributeKey::kPadding),
                                       [](int64_t each) { return each < 0; });
    }
    if (!keeps_any || !IsFalse(body[body.operand(id, 1)])) return id;
  }
}

// Whether a state stays as it is in each row that is not active.
bool StandsStill(const Body& body, const Carried& carried, OpId active) {
  const OpId select = body.BehindBitcasts(carried.next);
  if (body[select].opcode != Opcode::kSelect || !std::ranges::all_of(body.links(select), &Link::in_step) ||
      body.BehindBitcasts(body.operand(select, 2)) != carried.state) {
    return false;
  }
  OpId mask = body.BehindBitcasts(body.operand(select, 0));
  while (body[mask].opcode == Opcode::kBroadcast && body.links(mask).front().partitions % body[active].size == 0)
    mask = body.BehindBitcasts(body.operand(mask, 0));
  return mask == active;
}

// Marks all that the roots need in any trip: the operands of each op, and the next value of each state.
void MarkLive(const Body& body, std::vector<OpId> roots, IdVector<OpId, uint8_t>& is_live) {
  is_live.assign(body.size(), 0);
  while (!roots.empty()) {
    const OpId id = roots.back();
    roots.pop_back();
    if (std::exchange(is_live[id], 1) != 0) continue;
    for (const Link& each : body.links(id)) roots.push_back(each.operand);
    if (body[id].is_carried()) roots.push_back(body.loop()->carried[body[id].number].next);
  }
}

Verdict PlaceResults(const Body& body, WhileFacts& facts, std::vector<OpId>& roots) {
  for (const OpId id : body.results()) {
    OpId& overwritten = facts.overwritten.emplace_back();
    if (!body[id].is_carried()) {
      // An array that the loop only hands on stays where it is.
      if (!body[id].is_input() || std::ranges::count(body.results(), id) > 1) return Refuse(Reason::kNoEmitter);
      overwritten = id;
      continue;
    }
    const Carried& carried = body.loop()->carried[body[id].number];
    const OpId update = StackUpdate(body, carried);
    if (!update) {
      roots.push_back(id);
      continue;
    }
    if (!FillsWholeArray(body, update)) {
      if (!body[carried.initial].is_input()) return Refuse(Reason::kComputesUpdatedBuffer);
      if (body[carried.initial].user_count > 1) return Refuse(Reason::kReadsUpdatedBuffer);
      overwritten = carried.initial;
    }
    facts.stacks.push_back({update, std::ssize(facts.overwritten) - 1});
    for (const Link& each : body.links(update).subspan(1)) roots.push_back(each.operand);
  }
  return Allow();
}

class RowSplitter {
 public:
  RowSplitter(const Body& body, const WhileFacts& facts, const Device& device)
      : body_(body), facts_(facts), device_(device) {}

  // States of up to `largest_repeated` elements are repeated, unless they depend on the others.
  RowSplit Run(int64_t largest_repeated) && {
    split_.is_split.assign(body_.size(), 0);
    for (const Carried& each : facts_.states) Seed(each.state, largest_repeated);
    for (const Stack& each : facts_.stacks) Seed(body_.operand(each.update, 1), largest_repeated);
    if (facts_.test) Seed(facts_.test, 1);
    // Rows that are computed from the inputs alone could go anywhere, but a block should have whole ones to reduce.
    for (const OpId id : body_.ids()) {
      if (facts_.is_live[id] != 0 && body_[id].reduction && SuitsWarps(*body_[id].reduction, device_))
        Seed(id, largest_repeated);
    }
    for (bool has_grown = true; has_grown;) has_grown = Spread();
    CountRows();
    FindWhatIsReadAnywhere();
    return std::move(split_);
  }

 private:
  void Seed(OpId id, int64_t largest_repeated) {
    if (body_[id].size > largest_repeated) split_.is_split[id] = 1;
  }

  bool Spread() {
    for (const OpId id : body_.ids()) {
      for (const Link& each : body_.links(id)) split_.is_split[id] |= split_.is_split[each.operand];
    }
    bool has_grown = false;
    for (const Carried& each : facts_.states)
      has_grown |= split_.is_split[each.next] != 0 && std::exchange(split_.is_split[each.state], 1) == 0;
    return has_grown;
  }

  void CountRows() {
    int64_t rows = 0;
    for (const OpId id : body_.ids()) {
      if (facts_.is_live[id] == 0 || split_.is_split[id] == 0) continue;
      rows = Gcd(rows, body_[id].size);
      for (const Link& each : body_.links(id))
        rows = split_.is_split[each.operand] != 0 ? Gcd(rows, each.partitions) : rows;
    }
    split_.rows = std::max<int64_t>(rows, 1);
  }

  void FindWhatIsReadAnywhere() {
    IdVector<OpId, uint8_t>& anywhere = split_.is_read_anywhere;
    anywhere.assign(body_.size(), 0);
    const auto need_whole_unless_split = [&](OpId id, OpId like) { anywhere[id] |= split_.is_split[like] ^ 1; };
    for (const Carried& each : facts_.states) {
      for (const OpId id : {each.state, each.initial, each.next}) need_whole_unless_split(id, each.state);
    }
    for (const Stack& stack : facts_.stacks) {
      for (const Link& each : body_.links(stack.update).subspan(1)) need_whole_unless_split(each.operand, each.operand);
    }
    if (facts_.test) need_whole_unless_split(facts_.test, facts_.test);
    for (const OpId id : body_.ids() | std::views::reverse) {
      if (facts_.varies[id] != 0 && facts_.is_live[id] == 0) continue;
      if (body_[id].size % split_.rows != 0) anywhere[id] = 1;
      for (const Link& each : body_.links(id)) {
        if (split_.is_split[each.operand] == 0 && (anywhere[id] != 0 || each.partitions % split_.rows != 0))
          anywhere[each.operand] = 1;
      }
    }
  }

  const Body& body_;
  const WhileFacts& facts_;
  const Device& device_;
  RowSplit split_;
};

}  // namespace

Verdict FindWhileFacts(const Body& body, WhileFacts& facts) {
  const WhileLoop& loop = *body.loop();
  if (std::ranges::any_of(body.ids(), [&](OpId id) { return body[id].size == 0; })) return Refuse(Reason::kNoEmitter);
  std::vector<OpId> roots;
  if (Verdict placed = PlaceResults(body, facts, roots); !placed) return placed;
  if (loop.condition) {
    facts.test = BehindAny(body, loop.condition);
    roots.push_back(facts.test);
    MarkLive(body, roots, facts.is_live);
    const auto stands_still = [&](const Carried& each) {
      return facts.is_live[each.state] == 0 || StandsStill(body, each, facts.test);
    };
    if (!facts.stacks.empty() || !std::ranges::all_of(loop.carried, stands_still)) facts.test = loop.condition;
    roots.back() = facts.test;
  }
  MarkLive(body, roots, facts.is_live);
  facts.varies.assign(body.size(), 0);
  for (const Carried& each : loop.carried) {
    facts.varies[each.state] = 1;
    if (facts.is_live[each.state] != 0) facts.states.push_back(each);
  }
  for (const OpId id : body.ids()) {
    for (const Link& each : body.links(id)) facts.varies[id] |= facts.varies[each.operand];
    if (body[id].opcode == Opcode::kScatter && !body[id].stays_in_rows) return Refuse(Reason::kScatterAsProducer);
  }
  return AllowIf(!facts.states.empty(), Reason::kNoEmitter);
}

std::vector<RowSplit> FindRowSplits(const Body& body, const WhileFacts& facts, const Device& device) {
  std::vector<int64_t> sizes = {1};
  const bool rows_stop_alone = facts.test && body[facts.test].size > 1;
  for (const Carried& each : facts.states) {
    if (!rows_stop_alone && body[each.state].size <= kTuning.most_repeated_elements)
      sizes.push_back(body[each.state].size);
  }
  SortDistinct(sizes);
  std::vector<RowSplit> splits;
  for (const int64_t each : sizes | std::views::take(kMostSplitsTried)) {
    RowSplit split = RowSplitter(body, facts, device).Run(each);
    if (splits.empty() || split.rows > splits.back().rows) splits.push_back(std::move(split));
  }
  return splits;
}

}  // namespace hlofuse::native
