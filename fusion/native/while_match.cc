#include "hlofuse/fusion/native/while_match.h"

#include <algorithm>
#include <utility>

#include "hlofuse/fusion/facts/streaming.h"

namespace hlofuse::native {
namespace {

double BytesOf(const Op& op) { return static_cast<double>(op.shape->byte_size); }

// What the whole loop reads and writes.
struct Traffic {
  double state_bytes = 0;
  double read_in_trips = 0;
  double written_in_trip = 0;
  double written_at_end = 0;
};

Traffic TrafficOf(const Body& body, const WhileFacts& facts, double needed_in_trips) {
  Traffic traffic;
  for (const Carried& each : facts.states) {
    traffic.state_bytes += BytesOf(body[each.state]);
    traffic.written_at_end +=
        BytesOf(body[each.state]) * static_cast<double>(std::ranges::count(body.results(), each.state));
  }
  for (const OpId id : body.ids())
    traffic.read_in_trips += body[id].is_input() && facts.is_live[id] != 0 ? BytesOf(body[id]) : 0;
  traffic.read_in_trips = std::min(traffic.read_in_trips, needed_in_trips);
  for (const Stack& each : facts.stacks) traffic.written_in_trip += BytesOf(body[body.operand(each.update, 1)]);
  return traffic;
}

// Separate kernels would move the state too, but repeat no work, and leave products to a library.
double LeastTripNsApart(const Body& body, const WhileFacts& facts, const Device& device, double bytes) {
  double flops = 0;
  for (const OpId id : body.ids()) {
    if (facts.is_live[id] != 0 && body[id].opcode != Opcode::kDot)
      flops += double{body[id].flops} * static_cast<double>(body[id].size);
  }
  return std::max(flops / PeakFlopsPerNs(device), StreamingPrice(bytes, device).throughput_ns);
}

void Publish(const Body& body, const WhileFacts& facts, const Device& device, WhileDraft& draft, Matched& matched) {
  const auto trips = static_cast<double>(body.loop()->trips.value_or(1));
  const Traffic traffic = TrafficOf(body, facts, trips * draft.bytes_read);
  const double streamed = traffic.read_in_trips / std::max(trips, 1.0) + traffic.written_in_trip;
  Recurrence& loop = *draft.blueprint.recurrence;
  loop.trip_ns = std::max(draft.core_ns, StreamingPrice(streamed, device).throughput_ns);
  loop.least_trip_ns_apart = LeastTripNsApart(body, facts, device, streamed + 2 * traffic.state_bytes);
  double initial_bytes = 0;
  for (const Carried& each : facts.states)
    initial_bytes += body[each.initial].is_immediate ? 0 : BytesOf(body[each.state]);

  matched.price = StreamingPrice(initial_bytes + traffic.written_at_end, device);
  matched.price.latency_ns += trips * loop.trip_ns;
  matched.cost = {.time_ps = matched.price.time_ps(),
                  .bytes_read = initial_bytes + traffic.read_in_trips,
                  .bytes_written = trips * traffic.written_in_trip + traffic.written_at_end,
                  .flops = trips * draft.flops,
                  .operations = trips * draft.operations,
                  .bytes_loaded = initial_bytes + trips * draft.bytes_read,
                  .launch_ps = Price().time_ps()};
  matched.plan = {.parts = {{Emitter::kWhile, body.loop()->ref, draft.blueprint.parts.front().block_count}},
                  .threads_per_block = draft.threads,
                  .shared_memory_bytes = draft.shared_memory_bytes};
  for (const OpId each : facts.overwritten)
    matched.plan.updated_inputs.push_back(each ? body[each].ref : InstructionRef());
  matched.registers_per_thread = draft.blueprint.registers_per_thread;
  matched.blueprint = std::move(draft.blueprint);
  matched.blueprint.overwritten = facts.overwritten;
}

}  // namespace

Verdict MatchWhile(const Body& body, const Device& device, Matched& matched) {
  WhileFacts facts;
  if (Verdict found = FindWhileFacts(body, facts); !found) return found;
  std::optional<WhileDraft> best;
  Verdict verdict;
  const auto offer = [&](const RowSplit& split, decltype(DraftWhileInThreads)* make) {
    WhileDraft draft;
    Recurrence& loop = draft.blueprint.recurrence.emplace(Recurrence{.rows = split.rows, .test = facts.test});
    if (facts.test) loop.test_row = {body[facts.test].size > 1, split.RowOf(body, facts.test).run};
    for (const Carried& each : facts.states) loop.states.push_back({each, split.RowOf(body, each.state)});
    const Verdict made = make(body, facts, split, device, draft);
    if (made && (!best || draft.core_ns < best->core_ns)) best = std::move(draft);
    return made;
  };
  const std::vector<RowSplit> splits = FindRowSplits(body, facts, device);
  for (const RowSplit& split : splits) {
    for (const auto make : {DraftWhileInThreads, DraftWhileInBlocks}) verdict = offer(split, make);
  }
  if (const std::optional<RowSplit> strided = FindStridedSplit(body, facts, splits.back().rows + 1))
    static_cast<void>(offer(*strided, DraftWhileInThreads));
  if (!best) return verdict;
  Publish(body, facts, device, *best, matched);
  return Allow();
}

}  // namespace hlofuse::native
