#include "hlofuse/fusion/native/model.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "hlofuse/fusion/facts/streaming.h"
#include "hlofuse/fusion/native/overwrite.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse {
namespace {

// A quarter of what the matcher allows, since a part's code grows if its neighbours make its vectors wider.
constexpr int64_t kMaxPairedCodeSize = 2 * kMaxCodeSize;

struct NativeNotes final : ModelNotes {
  std::vector<NodeId> members;  // Sorted, with their views. Empty until they are needed.
  // Null if the group was put together without the matcher. The rest is then a sum over its parts.
  std::shared_ptr<const native::Outcome> outcome;
  native::Price price;
  double operations = 0;
  int64_t arguments = 0;
  bool is_modest = false;
  // What XLA's matcher chose, if that has accepted the group as it is now.
  std::optional<Emitter> xla_emitter;
};

NativeNotes& NotesOf(const OpenGroup& group) { return static_cast<NativeNotes&>(*group.notes); }

NativeNotes& StartNotes(OpenGroup& group) {
  if (group.notes == nullptr) group.notes = std::make_unique<NativeNotes>();
  NativeNotes& notes = NotesOf(group);
  notes.members.clear();
  notes.outcome = nullptr;
  notes.xla_emitter = std::nullopt;
  group.bytes = 0;
  group.is_free = false;
  return notes;
}

// One access for each input of either group.
void UniteInputs(const Summary& a, const Summary& b, std::vector<Access>& inputs) {
  inputs.clear();
  std::ranges::merge(a.accesses, b.accesses, std::back_inserter(inputs), {}, &Access::input, &Access::input);
  inputs.erase(std::ranges::unique(inputs, {}, &Access::input).begin(), inputs.end());
}

// All but the inputs.
void UniteSummaries(const Summary& producer, const Summary& consumer, std::span<const NodeId> kept, Summary& merged) {
  merged.roots = consumer.roots;
  for (const NodeId each : kept) merged.roots.push_back({each});
  std::ranges::sort(merged.roots, {}, &Root::node);
  merged.totals = producer.totals;
  merged.totals += consumer.totals;
}

// Only a scatter that stays in its rows, or has sorted indices, can share a kernel with what reads its result or
// computes its array. The matcher would refuse the others too, but only once the whole body had been written.
Verdict CheckScatters(const Graph& graph, const OpenGroup& producer, const OpenGroup& consumer) {
  const auto scatters_anywhere = [](const OpenGroup& group) {
    const native::Outcome* outcome = NotesOf(group).outcome.get();
    return group.scatters() && outcome != nullptr && outcome->verdict && !outcome->can_fuse_scatters;
  };
  if (!scatters_anywhere(producer) && !scatters_anywhere(consumer)) return Allow();
  absl::InlinedVector<NodeId, 4> passed;
  for (const Root& each : producer.summary.roots) {
    if (consumer.summary.Reads(each.node)) passed.push_back(each.node);
  }
  const auto is_scatter = [&](NodeId each) { return graph[each].opcode == Opcode::kScatter; };
  const auto scatters_into_passed = [&](NodeId each) {
    return is_scatter(each) && graph.edges(each).front().operand == passed.front();
  };
  // A second value may be the indices, which can show that the scatter stays in its rows after all.
  if (scatters_anywhere(consumer) && passed.size() == 1 &&
      std::ranges::any_of(consumer.summary.roots, scatters_into_passed, &Root::node)) {
    return Refuse(Reason::kComputesUpdatedBuffer);
  }
  return AllowIf(!scatters_anywhere(producer) || std::ranges::none_of(passed, is_scatter), Reason::kScatterAsProducer);
}

int64_t PricePs(const native::Price& price, double bytes, const Device& device) {
  return price.time_ps() + kTuning.launch_gap_ps + TrafficSurchargePs(bytes, device);
}

}  // namespace

int64_t NativeModel::LaunchPricePs() { return native::Price().time_ps() + kTuning.launch_gap_ps; }

std::span<const NodeId> NativeModel::Members(OpenGroup& group) {
  std::vector<NodeId>& members = NotesOf(group).members;
  if (members.empty()) {
    groups_.CollectMembersAndViews(group.summary, members_);
    members = members_;
  }
  return members;
}

Verdict NativeModel::AskMatcher(OpenGroup& group) {
  group.summary.ListInputs(inputs_);
  group.summary.ListRoots(roots_);
  NativeNotes& notes = NotesOf(group);
  notes.outcome = matcher_.Match({Members(group), inputs_, roots_});
  const native::Outcome& outcome = *notes.outcome;
  if (!outcome.verdict) return outcome.verdict;
  notes.price = outcome.price;
  group.bytes = outcome.cost.bytes();
  notes.operations = outcome.cost.operations;
  notes.is_modest = outcome.is_modest;
  notes.arguments = std::ssize(inputs_);
  for (const NodeId each : roots_) notes.arguments += std::max<int64_t>(1, std::ssize(graph_[each].shape().elements));
  group.emitter = outcome.plan.emitter();
  group.price_ps = PricePs(notes.price, group.bytes, graph_.device());
  return Allow();
}

Verdict NativeModel::Match(OpenGroup& group) {
  StartNotes(group);
  return AskMatcher(group);
}

Verdict NativeModel::Seed(const Seedling& seedling, OpenGroup& group) {
  const std::span<const NodeId> members = seedling.members;
  StartNotes(group);
  Summary& summary = group.summary;
  for (const NodeId member : members) {
    summary.totals += Totals::Of(graph_[member]);
    for (const Edge& each : graph_.edges(member)) {
      if (each.source && !std::ranges::binary_search(members, each.source)) summary.accesses.push_back({each.source});
    }
  }
  std::ranges::sort(summary.accesses, {}, &Access::input);
  summary.accesses.erase(std::ranges::unique(summary.accesses, {}, &Access::input).begin(), summary.accesses.end());
  for (const NodeId each : seedling.roots) summary.roots.push_back({each});
  const Node& first = graph_[members.front()];
  group.is_free = !first.from_fusion && (first.opcode == Opcode::kBitcast || first.opcode == Opcode::kGetTupleElement);
  return group.is_free ? Allow() : AskMatcher(group);
}

void NativeModel::Adopt(OpenGroup& group) {
  if (group.notes != nullptr) return;
  StartNotes(group).xla_emitter = group.emitter;
  // What only XLA's emitters take keeps their price, and no trial with it will pass.
  static_cast<void>(AskMatcher(group));
}

int64_t NativeModel::Registers(const OpenGroup& group) const {
  const NativeNotes& notes = NotesOf(group);
  return notes.outcome == nullptr ? 0 : notes.outcome->registers_per_thread;
}

Verdict NativeModel::TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept,
                              OpenGroup& merged) {
  const int64_t limit = allowance_.limit();
  if (producer.summary.totals.members + consumer.summary.totals.members > limit)
    return Refuse(Reason::kSearchLimit, limit);
  if (Verdict scatters = CheckScatters(graph_, producer, consumer); !scatters) return scatters;

  std::vector<NodeId>& members = StartNotes(merged).members;
  members.resize(Members(producer).size() + Members(consumer).size());
  members.erase(std::ranges::set_union(Members(producer), Members(consumer), members.begin()).out, members.end());
  UniteInputs(producer.summary, consumer.summary, merged.summary.accesses);
  // A scatter's array stays an input if the body only happens to compute it as a view.
  const auto stays = [&](NodeId input) {
    const auto scatters_it = [&](NodeId each) {
      return graph_[each].opcode == Opcode::kScatter && graph_.edges(each).front().operand == input;
    };
    return graph_[input].role == Role::kView &&
           !std::ranges::binary_search(producer.summary.roots, input, {}, &Root::node) &&
           std::ranges::any_of(members, scatters_it);
  };
  std::erase_if(merged.summary.accesses, [&](const Access& each) {
    return std::ranges::binary_search(members, each.input) && !stays(each.input);
  });
  UniteSummaries(producer.summary, consumer.summary, kept, merged.summary);
  merged.summary.totals.members = static_cast<int32_t>(
      std::ranges::count_if(members, [&](NodeId each) { return graph_[each].role != Role::kView; }));
  allowance_.Spend(merged.summary.totals.members);
  if (Verdict matched = AskMatcher(merged); !matched) return matched;

  const NativeNotes& notes = NotesOf(merged);
  if (notes.outcome->copies_updated_input) return Refuse(Reason::kReadsUpdatedBuffer);
  const bool starved = NotesOf(producer).price.starves_device || NotesOf(consumer).price.starves_device;
  if (notes.price.starves_device && !starved) return Refuse(Reason::kTooFewBlocks, graph_.device().core_count);
  const double apart = NotesOf(producer).operations + NotesOf(consumer).operations;
  if (notes.operations <= kTuning.most_operations_growth * apart + kTuning.few_operations) return Allow();
  return RefuseRepeatedWork(notes.operations, apart);
}

// Takes time by the size of `small`. Scalars do not draw two parts together.
bool NativeModel::ShareWork(const OpenGroup& small, const OpenGroup& large) const {
  const auto is_array = [&](NodeId value) { return graph_[value].elements > 1; };
  const auto is_held = [&](NodeId value) { return std::ranges::binary_search(large.copied, value); };
  const auto is_read = [&](NodeId value) { return large.summary.Reads(value); };
  return std::ranges::any_of(
             small.summary.accesses, [&](NodeId each) { return is_held(each) || (is_array(each) && is_read(each)); },
             &Access::input) ||
         std::ranges::any_of(small.copied,
                             [&](NodeId each) { return is_read(each) || (is_array(each) && is_held(each)); });
}

std::optional<Verdict> NativeModel::TrySideBySide(OpenGroup& a, OpenGroup& b, std::span<const NodeId> kept,
                                                  OpenGroup& merged) {
  const NativeNotes& first = NotesOf(a);
  const NativeNotes& second = NotesOf(b);
  if (!first.is_modest || !second.is_modest || ShareWork(b, a)) return std::nullopt;

  const native::Price price = SideBySide(first.price, second.price);
  if (price.code_size > kMaxPairedCodeSize)
    return Refuse(Reason::kCodeTooLarge, static_cast<int64_t>(price.code_size), kMaxPairedCodeSize);
  UniteInputs(a.summary, b.summary, merged.summary.accesses);
  const auto inputs = [](const Summary& summary) {
    int64_t count = 0;
    summary.ForEachInput([&](std::span<const Access>) { ++count; });
    return count;
  };
  const int64_t arguments =
      first.arguments + second.arguments - inputs(a.summary) - inputs(b.summary) + inputs(merged.summary);
  if (arguments > native::kMaxArguments) return Refuse(Reason::kTooManyBuffers, arguments, native::kMaxArguments);
  UniteSummaries(a.summary, b.summary, kept, merged.summary);

  NativeNotes& notes = StartNotes(merged);
  notes.price = price;
  merged.bytes = a.bytes + b.bytes;
  notes.operations = first.operations + second.operations;
  notes.arguments = arguments;
  notes.is_modest = true;
  merged.emitter = a.emitter;
  merged.price_ps = PricePs(price, merged.bytes, graph_.device());
  return Allow();
}

Verdict NativeModel::CanReuseBuffers(const Summary& summary, std::span<const BufferReuse> reuses) {
  summary.ListInputs(inputs_);
  summary.ListRoots(roots_);
  std::vector<NodeId> members;
  groups_.CollectMembersAndViews(summary, members);
  native::Matched matched;
  if (Verdict verdict = matcher_.MatchInFull({members, inputs_, roots_}, matched); !verdict) return verdict;
  const auto is_safe = [&](const BufferReuse& each) {
    return native::TryOverwrite(matcher_.body(), native::OpId(each.input), each.result, matched.blueprint);
  };
  return AllowIf(std::ranges::all_of(reuses, is_safe), Reason::kReadsUpdatedBuffer);
}

bool NativeModel::Describe(OpenGroup& group, const Subgraph& nodes, KernelPlan& plan, Cost& cost) {
  const NativeNotes& notes = NotesOf(group);
  if (notes.outcome == nullptr) static_cast<void>(AskMatcher(group));
  if (!notes.outcome->verdict) return notes.xla_emitter && xla_.Describe(group, nodes, plan, cost);
  plan = notes.outcome->PlanOf(graph_, nodes);
  cost = notes.outcome->cost;
  return true;
}

FusionKind NativeModel::KindOf(const OpenGroup& group, const Subgraph& nodes, const KernelPlan& plan) {
  const NativeNotes& notes = NotesOf(group);
  if (!notes.outcome->verdict) return xla_.KindOf(group, nodes, plan);
  const auto is_ours_alone = [](const KernelPart& each) { return each.emitter >= Emitter::kResident; };
  if (notes.outcome->keeps_values || std::ranges::any_of(plan.parts, is_ours_alone)) return FusionKind::kCustom;
  if (notes.xla_emitter) return FusionKindOf(*notes.xla_emitter);
  const bool is_alike = plan.parts.size() == 1 && xla_.EmitterFor(group, nodes) == plan.emitter();
  return is_alike ? FusionKindOf(plan.emitter()) : FusionKind::kCustom;
}

}  // namespace hlofuse
