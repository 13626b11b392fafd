#include "hlofuse/fusion/planner/native_moves.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "hlofuse/fusion/native/overwrite.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse {
namespace {

// A quarter of what the matcher allows, since a part's code grows if its neighbours make its vectors wider.
constexpr int64_t kMaxPairedCodeSize = 2 * kMaxCodeSize;

// The price hides arithmetic behind memory traffic, and no timing has shown how far that holds.
constexpr double kMostOperationsGrowth = 1.5;
constexpr double kFewOperations = 1e6;

NativeFacts& Reset(OpenGroup& group) {
  if (group.native == nullptr) group.native = std::make_unique<NativeFacts>();
  group.native->members.clear();
  group.native->outcome = nullptr;
  group.native->is_free = false;
  group.native->xla_emitter = std::nullopt;
  return *group.native;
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

int64_t PricePs(const native::Price& price, double bytes, const Device& device) {
  return price.time_ps() + kTuning.launch_gap_ps + TrafficSurchargePs(bytes, device);
}

}  // namespace

Verdict RefuseRepeatedWork(double merged_operations, double operations_apart) {
  const auto whole = [](double count) { return static_cast<int64_t>(std::min(count, 1e18)); };
  return Refuse(Reason::kRepeatsWork, whole(merged_operations), whole(operations_apart));
}

std::span<const NodeId> NativeMoves::Members(OpenGroup& group) {
  std::vector<NodeId>& members = group.native->members;
  if (members.empty()) groups_.CollectMembersAndViews(group.summary, members);
  return members;
}

Verdict NativeMoves::Match(OpenGroup& group) {
  group.summary.ListInputs(inputs_);
  group.summary.ListRoots(roots_);
  NativeFacts& facts = *group.native;
  facts.outcome = matcher_.Match({Members(group), inputs_, roots_});
  const native::Outcome& outcome = *facts.outcome;
  if (!outcome.verdict) return outcome.verdict;
  facts.price = outcome.price;
  facts.bytes = outcome.cost.bytes();
  facts.operations = outcome.cost.operations;
  facts.is_modest = outcome.is_modest;
  facts.arguments = std::ssize(inputs_);
  for (const NodeId each : roots_) facts.arguments += std::max<int64_t>(1, std::ssize(graph_[each].shape().elements));
  group.emitter = outcome.plan.emitter();
  group.price_ps = PricePs(facts.price, facts.bytes, graph_.device());
  return Allow();
}

Verdict NativeMoves::Seed(std::span<const NodeId> members, std::span<const NodeId> roots, OpenGroup& group) {
  NativeFacts& facts = Reset(group);
  Summary& summary = group.summary;
  for (const NodeId member : members) {
    summary.totals += Totals::Of(graph_[member]);
    for (const Edge& each : graph_.edges(member)) {
      if (each.source && !std::ranges::binary_search(members, each.source)) summary.accesses.push_back({each.source});
    }
  }
  std::ranges::sort(summary.accesses, {}, &Access::input);
  summary.accesses.erase(std::ranges::unique(summary.accesses, {}, &Access::input).begin(), summary.accesses.end());
  for (const NodeId each : roots) summary.roots.push_back({each});
  const Node& first = graph_[members.front()];
  facts.is_free = !first.from_fusion && (first.opcode == Opcode::kBitcast || first.opcode == Opcode::kGetTupleElement);
  return facts.is_free ? Allow() : Match(group);
}

void NativeMoves::Adopt(OpenGroup& group) {
  if (group.native != nullptr) return;
  Reset(group).xla_emitter = group.emitter;
  // What only XLA's emitters take keeps their price, and no trial with it will pass.
  static_cast<void>(Match(group));
}

NativeMoves::Appraisal NativeMoves::Appraise(const Summary& summary) {
  OpenGroup trial{.summary = summary, .price_ps = std::numeric_limits<int64_t>::max() / 4};
  Adopt(trial);
  return {trial.price_ps, trial.native->outcome->registers_per_thread};
}

Verdict NativeMoves::TryMerge(OpenGroup& producer, OpenGroup& consumer, std::span<const NodeId> kept,
                              OpenGroup& merged) {
  if (producer.scatters()) return Refuse(Reason::kScatterAsProducer);
  NodeId array;  // A scatter's is an input, even if the body also computes it as a view.
  if (consumer.scatters()) {
    if (!kept.empty()) return Refuse(Reason::kInPlaceOutput);
    array = graph_.edges(consumer.summary.roots.front().node).front().operand;
    if (std::ranges::binary_search(Members(producer), array)) return Refuse(Reason::kComputesUpdatedBuffer);
  }
  const int64_t limit = allowance_.limit();
  if (producer.summary.totals.members + consumer.summary.totals.members > limit)
    return Refuse(Reason::kSearchLimit, limit);

  std::vector<NodeId>& members = Reset(merged).members;
  std::ranges::set_union(Members(producer), Members(consumer), std::back_inserter(members));
  UniteInputs(producer.summary, consumer.summary, merged.summary.accesses);
  std::erase_if(merged.summary.accesses, [&](const Access& each) {
    return each.input != array && std::ranges::binary_search(members, each.input);
  });
  UniteSummaries(producer.summary, consumer.summary, kept, merged.summary);
  merged.summary.totals.members = static_cast<int32_t>(
      std::ranges::count_if(members, [&](NodeId each) { return graph_[each].role != Role::kView; }));
  allowance_.Spend(merged.summary.totals.members);
  if (Verdict matched = Match(merged); !matched) return matched;

  const NativeFacts& facts = *merged.native;
  if (facts.outcome->copies_updated_input) return Refuse(Reason::kReadsUpdatedBuffer);
  const bool starved = producer.native->price.starves_device || consumer.native->price.starves_device;
  if (facts.price.starves_device && !starved) return Refuse(Reason::kTooFewBlocks, graph_.device().core_count);
  const double apart = producer.native->operations + consumer.native->operations;
  if (facts.operations <= kMostOperationsGrowth * apart + kFewOperations) return Allow();
  return RefuseRepeatedWork(facts.operations, apart);
}

// Takes time by the size of `small`. Scalars do not draw two parts together.
bool NativeMoves::ShareWork(const OpenGroup& small, const OpenGroup& large) const {
  const auto is_array = [&](NodeId value) { return graph_[value].elements > 1; };
  const auto is_held = [&](NodeId value) { return std::ranges::binary_search(large.copied, value); };
  const auto is_read = [&](NodeId value) { return large.summary.Reads(value); };
  return std::ranges::any_of(
             small.summary.accesses, [&](NodeId each) { return is_held(each) || (is_array(each) && is_read(each)); },
             &Access::input) ||
         std::ranges::any_of(small.copied,
                             [&](NodeId each) { return is_read(each) || (is_array(each) && is_held(each)); });
}

Verdict NativeMoves::TryPair(OpenGroup& a, OpenGroup& b, std::span<const NodeId> kept, OpenGroup& merged) {
  const NativeFacts& first = *a.native;
  const NativeFacts& second = *b.native;
  if (!first.is_modest || !second.is_modest || ShareWork(b, a)) return TryMerge(a, b, kept, merged);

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

  NativeFacts& facts = Reset(merged);
  facts.price = price;
  facts.bytes = first.bytes + second.bytes;
  facts.operations = first.operations + second.operations;
  facts.arguments = arguments;
  facts.is_modest = true;
  merged.emitter = a.emitter;
  merged.price_ps = PricePs(price, facts.bytes, graph_.device());
  return Allow();
}

Verdict NativeMoves::CheckOverwrites(const Summary& summary) {
  summary.ListInputs(inputs_);
  summary.ListRoots(roots_);
  std::vector<std::pair<native::OpId, size_t>> pairs;
  size_t result = 0;
  for (const NodeId root : roots_) {
    for (const NodeId old : groups_.OverwrittenBy(root)) {
      if (std::ranges::binary_search(roots_, old)) return Refuse(Reason::kComputesUpdatedBuffer);
      const auto input = std::ranges::lower_bound(inputs_, old);
      if (summary.Reads(old)) pairs.emplace_back(static_cast<size_t>(input - inputs_.begin()), result);
    }
    result += std::max<size_t>(1, graph_[root].shape().elements.size());
  }
  if (pairs.empty()) return Allow();
  std::vector<NodeId> members;
  groups_.CollectMembersAndViews(summary, members);
  native::Matched matched;
  if (Verdict verdict = matcher_.MatchInFull({members, inputs_, roots_}, matched); !verdict) return verdict;
  const auto is_safe = [&](std::pair<native::OpId, size_t> pair) {
    return native::TryOverwrite(matcher_.body(), pair.first, pair.second, matched.blueprint);
  };
  return AllowIf(std::ranges::all_of(pairs, is_safe), Reason::kReadsUpdatedBuffer);
}

const native::Outcome& NativeMoves::Settle(OpenGroup& group) {
  if (group.native->outcome == nullptr) static_cast<void>(Match(group));
  return *group.native->outcome;
}

}  // namespace hlofuse
