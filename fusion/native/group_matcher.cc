#include "hlofuse/fusion/native/group_matcher.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/hash/hash.h"

#include "hlofuse/fusion/facts/update_window.h"
#include "hlofuse/fusion/native/bins.h"
#include "hlofuse/fusion/native/scan_tree.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse::native {
namespace {

constexpr uint32_t kNoPlace = ~uint32_t{0};
// Keys may take this many words, and one more for each node of the graph.
constexpr size_t kLeastKnownWords = 1 << 17;
constexpr size_t kWordsOfOutcome = sizeof(Outcome) / sizeof(uint64_t);

bool CanFuseScatters(const Body& body) {
  return body.has_scatters() && std::ranges::any_of(body.ids(), [&](OpId id) {
           return body[id].opcode == Opcode::kScatter && (body[id].stays_in_rows || AddsUpRuns(body, id));
         });
}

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

void GroupMatcher::Place(const Subgraph& subgraph) {
  if (places_.size() < graph_.size()) places_.resize(graph_.size());
  uint32_t place = 0;
  for (const NodeId each : subgraph.inputs) places_[each] = place++;
  for (const NodeId each : subgraph.members) places_[each] = place++;
}

void GroupMatcher::WriteAttributes(const Instruction& instruction) {
  std::vector<uint64_t>& key = key_.words;
  for (const Attribute& each : instruction.attributes()) {
    if (each.values().empty()) continue;
    key.push_back(each.values().size() << 8 | static_cast<uint64_t>(each.key()));
    if (each.key() == AttributeKey::kToApply) {
      key.push_back(static_cast<uint64_t>(SimpleCombiner(graph_.module(), instruction).value_or(Opcode::kCall)));
    } else {
      for (const int64_t value : each.values()) key.push_back(static_cast<uint64_t>(value));
    }
  }
  key.push_back(0);
}

// Whether such a slice reads the window that is replaced depends on the values of constants.
bool GroupMatcher::SlicesAnUpdatedArray(const Subgraph& subgraph) const {
  absl::InlinedVector<const Shape*, 4> updated;
  for (const NodeId each : subgraph.members) {
    const Node& node = graph_[each];
    if (node.opcode == Opcode::kDynamicUpdateSlice && std::ranges::count(updated, &node.shape()) == 0)
      updated.push_back(&node.shape());
  }
  return std::ranges::any_of(subgraph.members, [&](NodeId each) {
    return (graph_[each].opcode == Opcode::kSlice || graph_[each].opcode == Opcode::kDynamicSlice) &&
           std::ranges::count(updated, &graph_[graph_.edges(each).front().operand].shape()) > 0;
  });
}

void GroupMatcher::WriteKey(const Subgraph& subgraph) {
  std::vector<uint64_t>& key = key_.words;
  const auto shape_of = [&](NodeId node) { return std::bit_cast<uintptr_t>(&graph_[node].shape()); };
  key.assign({subgraph.inputs.size(), subgraph.members.size(), subgraph.roots.size()});
  for (const NodeId each : subgraph.inputs) key.push_back(shape_of(each));
  for (const NodeId each : subgraph.roots) key.push_back(places_[each]);
  bool updates = false;
  bool reads_values = false;  // Of constants and iotas.
  for (const NodeId each : subgraph.members) {
    const Node& node = graph_[each];
    const std::span<const Edge> edges = graph_.edges(each);
    key.push_back(shape_of(each));
    key.push_back(uint64_t{std::bit_cast<uint32_t>(node.flops)} << 32 | uint64_t{node.operand_count} << 8 |
                  static_cast<uint8_t>(node.opcode));
    for (size_t at = 0; at < edges.size(); at += 2)
      key.push_back(uint64_t{places_[edges[at].operand]} << 32 |
                    places_[edges[std::min(at + 1, edges.size() - 1)].operand]);
    if (node.opcode == Opcode::kConstant || node.opcode == Opcode::kBitcast ||
        Category(node.opcode) == OpCategory::kElementwise ||
        (node.opcode == Opcode::kBroadcast && graph_[edges.front().operand].elements == 1)) {
      continue;
    }
    WriteAttributes(*node.instruction);
    reads_values |=
        node.opcode == Opcode::kScatter || (node.opcode == Opcode::kReduceWindow && StartsLongScan(*node.instruction));
    updates |= node.opcode == Opcode::kDynamicUpdateSlice;
  }
  // Where more than the structure matters, only the very same instructions will do.
  if (reads_values || (updates && SlicesAnUpdatedArray(subgraph))) {
    for (const std::span<const NodeId> nodes : {subgraph.inputs, subgraph.members}) {
      for (const NodeId each : nodes) key.push_back(std::bit_cast<uintptr_t>(graph_[each].instruction));
    }
  }
  key_.hash = absl::HashOf(key);
}

void GroupMatcher::WriteBody(const Subgraph& subgraph) {
  body_.Clear();
  ops_.resize(subgraph.inputs.size() + subgraph.members.size());
  auto place = ops_.begin();
  for (const NodeId each : subgraph.inputs) *place++ = body_.AddInput(graph_.view(each), graph_[each].shape());
  for (const NodeId each : subgraph.members) {
    const Node& node = graph_[each];
    const std::span<const Edge> edges = graph_.edges(each);
    if (operands_.size() < edges.size()) operands_.resize(edges.size());
    for (size_t at = 0; at < edges.size(); ++at) operands_[at] = ops_[places_[edges[at].operand]];
    // A scatter's array is an input, even if the body also computes it as a view.
    if (node.opcode == Opcode::kScatter) {
      const auto input = std::ranges::find(subgraph.inputs, edges.front().operand);
      if (input != subgraph.inputs.end())
        operands_.front() = OpId(static_cast<size_t>(input - subgraph.inputs.begin()));
    }
    *place++ = node.opcode == Opcode::kGetTupleElement
                   ? body_.Leaves(operands_.front())[node.instruction->tuple_index()]
                   : body_.Add(graph_.view(each), {operands_.data(), edges.size()}, node.flops);
  }
  for (const NodeId root : subgraph.roots) {
    for (const OpId each : body_.Leaves(ops_[places_[root]])) body_.AddResult(each);
  }
  body_.Finish();
}

Verdict GroupMatcher::MatchInFull(const Subgraph& subgraph, Matched& matched) {
  for (const NodeId each : subgraph.inputs) {
    if (graph_[each].shape().is_tuple()) return Refuse(Reason::kVariadicProducer, graph_[each].shape());
  }
  Place(subgraph);
  WriteBody(subgraph);
  return MatchBody(body_, graph_.device(), matched);
}

Outcome GroupMatcher::MatchAnew(const Subgraph& subgraph) {
  if (Verdict verdict = MatchInFull(subgraph, matched_); !verdict) return {.verdict = verdict};

  Outcome outcome{
      .price = matched_.price,
      .cost = matched_.cost,
      .registers_per_thread = matched_.registers_per_thread,
      .is_modest = matched_.residency == Residency::kEverything &&
                   matched_.plan.shared_memory_bytes <= kTuning.most_paired_shared_bytes &&
                   matched_.registers_per_thread <= kTuning.most_paired_registers,
      .keeps_values = std::ranges::any_of(matched_.blueprint.buffers.ids(),
                                          [&](BufferId each) { return matched_.blueprint.buffers[each].any_index; }),
      .copies_updated_input = CopiesUpdatedInput(body_, matched_.blueprint),
      .can_fuse_scatters = CanFuseScatters(body_),
      .plan = std::move(matched_.plan)};
  // The results of a variadic op count as the op itself.
  places_of_ops_.assign(body_.size(), kNoPlace);
  for (size_t place = ops_.size(); place-- > 0;) places_of_ops_[ops_[place]] = static_cast<uint32_t>(place);
  const auto place_of = [&](OpId op) {
    return places_of_ops_[body_[op].opcode == Opcode::kGetTupleElement ? body_.operand(op, 0) : op];
  };
  for (const Part& each : matched_.blueprint.parts) outcome.heroes.push_back(place_of(each.stages.front().hero));
  if (outcome.heroes.empty()) outcome.heroes.push_back(place_of(body_.results().front()));
  for (const OpId each : std::span(matched_.blueprint.overwritten).first(outcome.plan.updated_inputs.size()))
    outcome.updated_inputs.push_back(each ? place_of(each) : kNoPlace);
  return outcome;
}

std::shared_ptr<const Outcome> GroupMatcher::Match(const Subgraph& subgraph) {
  Place(subgraph);
  WriteKey(subgraph);
  if (const auto found = known_.find(key_); found != known_.end()) return found->second;
  known_words_ += key_.words.size() + kWordsOfOutcome;
  if (known_words_ > kLeastKnownWords + graph_.size()) {
    known_.clear();
    known_words_ = 0;
  }
  return known_.emplace(key_, std::make_shared<const Outcome>(MatchAnew(subgraph))).first->second;
}

}  // namespace hlofuse::native
