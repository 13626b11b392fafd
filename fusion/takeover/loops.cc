// A loop's kernel also computes the constants and the copies that it starts from, and writes only what is used.

#include <algorithm>
#include <map>

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/takeover/takeover.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse::takeover {
namespace {

constexpr int64_t kLeastLaunchesOfTrip = 2;  // The work, and the counter or the condition.
constexpr int64_t kLaunchesOfWaitForHost = 2;

bool ComesFromNothing(InstructionView value) {
  const Opcode opcode = value->opcode();
  if (opcode == Opcode::kConstant) return value->shape().element_count == 1;
  return opcode == Opcode::kBroadcast || opcode == Opcode::kIota ||
         (IsPlainFusion(*value) && value->operands().empty());
}

bool IsCheapToStartFrom(InstructionView value) { return ComesFromNothing(value) || value->opcode() == Opcode::kCopy; }

bool IsUpdatedInPlace(InstructionView loop, size_t index) {
  const ComputationId id = loop->attributes().Callee(AttributeKey::kBody);
  InstructionView next(loop.module(), {id, loop.module()[id].root});
  next = BehindBitcasts(next->opcode() == Opcode::kTuple ? next.operand(index) : next);
  if (next->opcode() == Opcode::kGetTupleElement && next.operand(0).is_fusion()) next = next.operand(0);
  const auto is_update = [](const Instruction& each) { return each.opcode() == Opcode::kDynamicUpdateSlice; };
  return next.is_fusion() ? std::ranges::any_of(next.body().instructions, is_update) : is_update(*next);
}

// Of a module that has not been fused, only the library calls can be counted.
int64_t LaunchesOfTrip(InstructionView loop) {
  const auto launches_in = [&](AttributeKey key) {
    return std::ranges::count_if(loop.module()[loop->attributes().Callee(key)].instructions,
                                 [](const Instruction& each) {
                                   return each.opcode() == Opcode::kFusion || each.opcode() == Opcode::kCustomCall ||
                                          each.opcode() == Opcode::kDot;
                                 });
  };
  const int64_t of_body = std::max<int64_t>(launches_in(AttributeKey::kBody), kLeastLaunchesOfTrip);
  return KnownTripCount(*loop) ? of_body : of_body + launches_in(AttributeKey::kCondition);
}

}  // namespace

Verdict Finder::WriteLoop(Takeover& takeover, bool absorbs_stacks) {
  const InstructionView loop(module_, takeover.anchor);
  const InstructionView start = loop.operand(0);
  const bool is_tuple = loop->shape().is_tuple();
  const auto is_array = [](const Shape* each) { return each->is_array(); };
  if (is_tuple && (start->opcode() != Opcode::kTuple || !std::ranges::all_of(loop->shape().elements, is_array)))
    return Refuse(Reason::kNoEmitter);
  const std::span<const InstructionId> users = UsersOf(loop);
  const bool is_used_whole = !is_tuple || std::ranges::any_of(users, [&](InstructionId each) {
    return loop.sibling(each)->opcode() != Opcode::kGetTupleElement;
  });
  if (users.empty() || (is_tuple && is_used_whole && is_scheduled())) return Refuse(Reason::kNoEmitter);

  BodyWriter body(*this, takeover);
  std::vector<InstructionId> state;
  for (const InstructionId id : is_tuple ? start->operands() : loop->operands()) {
    const size_t index = state.size();
    const bool is_unchanged = HandsOnUnchanged(loop, index);
    const auto asks_for_it = [&](InstructionId each) {
      return is_used_whole || loop.sibling(each)->tuple_index() == index;
    };
    const bool stays_in_memory = is_unchanged ? !is_scheduled() && std::ranges::any_of(users, asks_for_it)
                                              : !absorbs_stacks && IsUpdatedInPlace(loop, index);
    state.push_back(stays_in_memory
                        ? body.AddOperand(loop.sibling(id))
                        : body.Absorb(loop.sibling(id), is_unchanged ? ComesFromNothing : IsCheapToStartFrom));
  }
  if (is_tuple) takeover.absorbed.push_back(start.id());
  const InstructionId initial = is_tuple ? body.Add(start, state) : state.front();
  const InstructionId inner = body.Add(loop, {&initial, 1});
  if (!inner) return Refuse(Reason::kLibraryCall);

  std::vector<InstructionId> results;
  std::map<size_t, size_t> result_of_index;
  for (const InstructionId each : is_used_whole ? users.first(0) : users) {
    const size_t index = loop.sibling(each)->tuple_index();
    if (is_scheduled() && HandsOnUnchanged(loop, index)) {
      takeover.replacements.push_back({.old = each, .same_as = start->operand(index)});
      continue;
    }
    const auto [found, is_new] = result_of_index.try_emplace(index, results.size());
    if (is_new) results.push_back(body.AddElement(inner, index));
    takeover.replacements.push_back({each, found->second});
  }
  if (is_used_whole) takeover.replacements.push_back({loop.id()});
  takeover.body = body.Finish("fused_computation", is_used_whole ? inner : body.AddResults(results));
  return matcher_.Match(takeover.body, takeover.matched);
}

Verdict Finder::TryLoop(Takeover& takeover) {
  Verdict verdict = WriteLoop(takeover, /*absorbs_stacks=*/true);
  if (verdict.reason == Reason::kComputesUpdatedBuffer) verdict = WriteLoop(takeover, /*absorbs_stacks=*/false);
  if (!verdict) return verdict;
  if (!takeover.matched.blueprint.recurrence) return Refuse(Reason::kNoEmitter);

  const InstructionView loop(module_, takeover.anchor);
  const std::optional<int64_t> known = KnownTripCount(*loop);
  const native::Recurrence& ours = *takeover.matched.blueprint.recurrence;
  const double launch_ns = kTuning.launch_ns + static_cast<double>(kTuning.launch_gap_ps) / 1000;
  takeover.kernels_before = LaunchesOfTrip(loop);
  const double their_trip_ns =
      static_cast<double>(takeover.kernels_before + (known ? 0 : kLaunchesOfWaitForHost)) * launch_ns +
      ours.least_trip_ns_apart;
  const auto priced_trips = static_cast<double>(known.value_or(1));
  takeover.launches_before = priced_trips * static_cast<double>(takeover.kernels_before);
  takeover.ns_before = priced_trips * their_trip_ns;
  const double more_trips = known ? 0 : kTuning.assumed_trips - 1;
  return CheckGain(takeover, 1000 * takeover.matched.cost.time_us() + more_trips * ours.trip_ns,
                   takeover.ns_before + more_trips * their_trip_ns, kTuning.most_takeover_time_ratio);
}

}  // namespace hlofuse::takeover
