#include "hlofuse/fusion/native/group_matcher.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace hlofuse::native {
namespace {

constexpr uint32_t kNoPlace = ~uint32_t{0};
// Keys may take this many words, and one more for each node of the graph.
constexpr size_t kLeastKnownWords = 1 << 17;
constexpr size_t kWordsOfOutcome = sizeof(Outcome) / sizeof(uint64_t);

// The parts of a kernel all get the most shared memory and registers that any of them needs.
constexpr int64_t kMostModestBytes = 32 << 10;
constexpr int64_t kMostModestRegisters = 128;

bool IsUpdate(Opcode opcode) { return opcode == Opcode::kDynamicUpdateSlice || opcode == Opcode::kScatter; }

bool CopiesUpdatedInput(const Body& body, const Blueprint& blueprint) {
  const auto behind_any_bitcasts = [&](OpId id) {
    while (body[id].opcode == Opcode::kBitcast) id = body.operand(id, 0);
    return id;
  };
  for (size_t number = 0; number < body.results().size(); ++number) {
    const OpId result = behind_any_bitcasts(body.results()[number]);
    if (IsUpdate(body[result].opcode) && body[behind_any_bitcasts(body.operand(result, 0))].is_input() &&
        !blueprint.overwritten[number]) {
      return true;
    }
  }
  return false;
}

}  // namespace

KernelPlan Outcome::PlanOf(const Graph& graph, const Subgraph& subgraph) const {
  const auto ref_at = [&](uint32_t place) {
    if (place == kNoPlace) return InstructionRef();
    const size_t inputs = subgraph.inputs.size();
    return graph[place < inputs ? subgraph.inputs[place] : subgraph.members[place - inputs]].ref;
  };
  KernelPlan named = plan;
  for (size_t at = 0; at < heroes.size(); ++at) named.parts[at].hero = ref_at(heroes[at]);
  for (size_t at = 0; at < updated_inputs.size(); ++at) named.updated_inputs[at] = ref_at(updated_inputs[at]);
  return named;
}

void GroupMatcher::WriteAttributes(const Instruction& instruction) {
  for (const Attribute& each : instruction.attributes()) {
    if (each.key() == AttributeKey::kToApply) {
      key_.push_back(static_cast<uint64_t>(SimpleCombiner(graph_.module(), instruction).value_or(Opcode::kCall)));
    } else if (!each.values().empty()) {
      key_.push_back(each.values().size() << 8 | static_cast<uint64_t>(each.key()));
      key_.insert(key_.end(), each.values().begin(), each.values().end());
    }
  }
  key_.push_back(0);
}

bool GroupMatcher::WriteKey(const Subgraph& subgraph) {
  if (places_.size() < graph_.size()) places_.resize(graph_.size());
  key_.assign({subgraph.inputs.size(), subgraph.members.size()});
  uint32_t place = 0;
  for (const NodeId each : subgraph.inputs) {
    places_[each] = place++;
    key_.push_back(std::bit_cast<uintptr_t>(&graph_[each].shape()));
  }
  bool updates = false;
  bool slices = false;
  for (const NodeId each : subgraph.members) {
    const Node& node = graph_[each];
    places_[each] = place++;
    key_.push_back(std::bit_cast<uintptr_t>(&node.shape()));
    key_.push_back(uint64_t{std::bit_cast<uint32_t>(node.flops)} << 32 | uint64_t{node.operand_count} << 8 |
                   static_cast<uint8_t>(node.opcode));
    for (const Edge& edge : graph_.edges(each)) key_.push_back(places_[edge.operand]);
    if (Category(node.opcode) == OpCategory::kElementwise) continue;
    WriteAttributes(*node.instruction);
    if (node.opcode == Opcode::kScatter) return false;
    updates |= node.opcode == Opcode::kDynamicUpdateSlice;
    slices |= node.opcode == Opcode::kDynamicSlice || node.opcode == Opcode::kSlice;
  }
  for (const NodeId each : subgraph.roots) key_.push_back(places_[each]);
  // Whether a slice reads the window that is replaced depends on the values of constants.
  return !(updates && slices);
}

void GroupMatcher::WriteBody(const Subgraph& subgraph) {
  body_.Clear();
  ops_.clear();
  const auto place = [&](NodeId node, OpId op) {
    places_[node] = static_cast<uint32_t>(ops_.size());
    ops_.push_back(op);
  };
  for (const NodeId each : subgraph.inputs) place(each, body_.AddInput(graph_.view(each), graph_[each].shape()));
  for (const NodeId each : subgraph.members) {
    const Node& node = graph_[each];
    operands_.clear();
    for (const Edge& edge : graph_.edges(each)) operands_.push_back(ops_[places_[edge.operand]]);
    // A scatter's array is an input, even if the body also computes it as a view.
    if (node.opcode == Opcode::kScatter) {
      const auto input = std::ranges::find(subgraph.inputs, graph_.edges(each).front().operand);
      if (input != subgraph.inputs.end())
        operands_.front() = OpId(static_cast<size_t>(input - subgraph.inputs.begin()));
    }
    place(each, node.opcode == Opcode::kGetTupleElement
                    ? body_.Leaves(operands_.front())[node.instruction->tuple_index()]
                    : body_.Add(graph_.view(each), operands_, node.flops));
  }
  for (const NodeId root : subgraph.roots) {
    for (const OpId each : body_.Leaves(ops_[places_[root]])) body_.AddResult(each);
  }
  body_.Finish();
}

Outcome GroupMatcher::MatchAnew(const Subgraph& subgraph) {
  for (const NodeId each : subgraph.inputs) {
    if (graph_[each].shape().is_tuple()) return {.verdict = Refuse(Reason::kVariadicProducer, graph_[each].shape())};
  }
  WriteBody(subgraph);
  ops_matched_ += std::ssize(subgraph.members);
  if (Verdict verdict = MatchBody(body_, graph_.device(), matched_); !verdict) return {.verdict = verdict};

  Outcome outcome{
      .price = matched_.price,
      .cost = matched_.cost,
      .registers_per_thread = matched_.registers_per_thread,
      .is_modest = matched_.residency == Residency::kEverything &&
                   matched_.plan.shared_memory_bytes <= kMostModestBytes &&
                   matched_.registers_per_thread <= kMostModestRegisters,
      .keeps_values = std::ranges::any_of(matched_.blueprint.homes.ids(),
                                          [&](HomeId each) { return matched_.blueprint.homes[each].any_index; }),
      .copies_updated_input = CopiesUpdatedInput(body_, matched_.blueprint),
      .plan = std::move(matched_.plan)};
  // The results of a variadic op count as the op itself.
  IdVector<OpId, uint32_t> places(body_.size(), kNoPlace);
  for (uint32_t place = 0; place < ops_.size(); ++place) {
    if (places[ops_[place]] != kNoPlace) continue;
    places[ops_[place]] = place;
    for (const OpId each : body_.Leaves(ops_[place])) places[each] = place;
  }
  for (const Part& each : matched_.blueprint.parts) outcome.heroes.push_back(places[each.sweeps.front().hero]);
  if (outcome.heroes.empty()) outcome.heroes.push_back(places[body_.results().front()]);
  for (const OpId each : std::span(matched_.blueprint.overwritten).first(outcome.plan.updated_inputs.size()))
    outcome.updated_inputs.push_back(each ? places[each] : kNoPlace);
  return outcome;
}

std::shared_ptr<const Outcome> GroupMatcher::Match(const Subgraph& subgraph) {
  const bool has_key = WriteKey(subgraph);
  if (const auto found = has_key ? known_.find(key_) : known_.end(); found != known_.end()) return found->second;
  auto outcome = std::make_shared<const Outcome>(MatchAnew(subgraph));
  if (!has_key) return outcome;
  known_words_ += key_.size() + kWordsOfOutcome;
  if (known_words_ > kLeastKnownWords + graph_.size()) {
    known_.clear();
    known_words_ = 0;
  }
  return known_.emplace(key_, std::move(outcome)).first->second;
}

}  // namespace hlofuse::native
