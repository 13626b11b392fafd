#include "hlofuse/fusion/native/segments.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "hlofuse/fusion/facts/streaming.h"
#include "hlofuse/fusion/facts/update_window.h"
#include "hlofuse/fusion/native/bins.h"
#include "hlofuse/fusion/native/registers.h"

namespace hlofuse::native {
namespace {

constexpr int64_t kLeastMeanLength = 64;  // A warp takes a segment, and shorter ones would leave most of it idle.
constexpr int64_t kMostLoadsInFlight = 32;
constexpr int64_t kLongestUnroll = 16;
constexpr int64_t kTailUnroll = 4;
constexpr size_t kMostSegmentedOps = 128;
constexpr double kBytesOfProbe = 32;

bool IsSegmented(const Body& body, OpId id) {
  const Op& scatter = body[id];
  const int64_t updates = body[body.operand(id, 2)].size;
  const int least_bits = IsInteger(scatter.type()) ? 8 : 16;
  return AddsUpRuns(body, id) && (IsInteger(scatter.type()) || IsFloating(scatter.type())) &&
         BitWidth(scatter.type()) >= least_bits && scatter.shape->rank() == 1 && scatter.size > 0 &&
         body[body.operand(id, 1)].size == updates && body[body.operand(id, 2)].shape->dimensions.front() == updates &&
         updates / scatter.size >= kLeastMeanLength && updates < std::numeric_limits<int32_t>::max() / 2;
}

// Whether no op is evaluated at many offsets for one element, and what follows a scatter stays in its segment.
bool IsPerElement(const Body& body) {
  IdVector<OpId, uint8_t> follows(body.size());
  for (const OpId id : body.ids()) {
    const bool is_scatter = body[id].opcode == Opcode::kScatter;
    if (body[id].shape->is_tuple() || (!is_scatter && MayHaveCallees(body[id].opcode))) return false;
    for (const Link& each : body.links(id)) {
      const Op& operand = body[each.operand];
      if (follows[each.operand] != 0 && (is_scatter || !each.in_step)) return false;
      if (!is_scatter && !each.in_step && !operand.is_given && operand.user_count > 1) return false;
      follows[id] |= follows[each.operand];
    }
    follows[id] |= is_scatter ? 1 : 0;
  }
  return true;
}

// Fills in all of the cost but its time. Returns the words that are loaded for one update.
int64_t CountWork(const Body& body, const Segments& segments, Cost& cost) {
  const auto count = static_cast<double>(segments.count);
  const auto updates = static_cast<double>(segments.updates);
  const double probes = count * std::log2(updates);
  IdVector<OpId, double> evaluations(body.size());
  for (const OpId id : body.results()) {
    evaluations[id] = count;
    cost.bytes_written += static_cast<double>(body[id].shape->byte_size);
  }
  int64_t words = 0;
  for (const OpId id : body.ids() | std::views::reverse) {
    const Op& op = body[id];
    const bool is_scatter = op.opcode == Opcode::kScatter;
    for (size_t at = 0; at < op.link_count; ++at) {
      const double needed = !is_scatter ? evaluations[id] : at == 0 ? count : at == 1 ? probes : updates;
      evaluations[body.operand(id, at)] = std::max(evaluations[body.operand(id, at)], needed);
    }
    const double operations = is_scatter ? updates : op.flops > 0 && op.size > 1 ? evaluations[id] : 0;
    cost.operations += operations;
    cost.flops += operations * (is_scatter ? 2 : op.flops);
    if (!op.is_input()) continue;
    // Searches share their first probes, and the last ones of each fall in one sector.
    const double touched = evaluations[id] == probes ? count * std::log2(updates / count) * kBytesOfProbe
                                                     : evaluations[id] * ByteWidth(op.type());
    cost.bytes_read += std::min(touched, static_cast<double>(op.shape->byte_size));
    words += evaluations[id] == updates && op.size > 1 ? op.words : 0;
  }
  cost.bytes_loaded = cost.bytes_read;
  return words;
}

// As if all segments were equally long. In the longest, a warp still takes updates about as fast as atomics would.
Price PriceSegments(const Segments& segments, const Cost& cost, const Device& device) {
  const int64_t warps = kTuning.usual_threads / device.warp_size;
  const int64_t vectors = CeilDiv(segments.updates / segments.count, device.warp_size);
  const int64_t turns = vectors / segments.unroll + CeilDiv(vectors % segments.unroll, segments.tail_unroll);
  const double block_ns =
      std::log2(static_cast<double>(segments.updates)) * (kTuning.memory_latency_ns + kTuning.cache_latency_ns) / 2 +
      static_cast<double>(CeilDiv(segments.of_block, warps)) *
          (static_cast<double>(turns) * kTuning.memory_latency_ns + kTuning.fold_ns);
  Price price = StreamingPrice(cost.bytes(), device);
  price.throughput_ns = std::max(price.throughput_ns, cost.flops / PeakFlopsPerNs(device));
  price.latency_ns +=
      static_cast<double>(CeilDiv(segments.blocks(), kTuning.blocks_per_core * device.core_count)) * block_ns;
  return price;
}

}  // namespace

Verdict MatchSegments(const Body& body, const Device& device, Matched& matched) {
  Segments segments;
  for (const OpId id : body.ids()) {
    if (body[id].opcode != Opcode::kScatter) continue;
    const OpId first = segments.totals.empty() ? id : segments.totals.front().scatter;
    if (!IsSegmented(body, id) || body[id].size != body[first].size ||
        body.BehindBitcasts(body.operand(id, 1)) != body.BehindBitcasts(body.operand(first, 1))) {
      return Refuse(Reason::kNoEmitter);
    }
    segments.totals.push_back({id});
    segments.count = body[id].size;
    segments.updates = body[body.operand(id, 2)].size;
  }
  if (body.size() > kMostSegmentedOps || !IsPerElement(body)) return Refuse(Reason::kNoEmitter);
  std::vector<OpId> overwritten;
  for (const OpId id : body.results()) {
    const OpId value = body.BehindBitcasts(id);
    const OpId updates_input = body.UpdatedInput(value);
    overwritten.push_back(updates_input && body[value].opcode == Opcode::kScatter ? BufferToOverwrite(body, value)
                                                                                  : OpId());
    if (body[id].size != segments.count || body[id].shape->stored_bits < 8 || (updates_input && !overwritten.back()))
      return Refuse(Reason::kNoEmitter);
  }

  // A thread searches for each bound, of which a block has one more than segments.
  const int64_t warps = kTuning.usual_threads / device.warp_size;
  segments.of_block = std::min(RoundUp(CeilDiv(segments.count, kTuning.blocks_per_core * device.core_count), warps),
                               kTuning.usual_threads - warps);
  int64_t shared = SharedArrayBytes(segments.of_block + 1, 32);
  for (Segments::Total& each : segments.totals) {
    const int bits = SlotBits(BinType(body[each.scatter].type()));
    each.shared_at = std::exchange(shared, shared + SharedArrayBytes(segments.of_block, bits));
  }
  if (shared > std::min(device.shared_memory_per_block_bytes, kMostStaticSharedBytes))
    return Refuse(Reason::kNoEmitter);

  Cost& cost = matched.cost = {.launch_ps = Price().time_ps()};
  const int64_t words = std::max<int64_t>(1, CountWork(body, segments, cost));
  segments.tail_unroll = kTailUnroll;
  segments.unroll = std::clamp(PowerOfTwoBelow(kMostLoadsInFlight / words), kTailUnroll, kLongestUnroll);
  matched.price = PriceSegments(segments, cost, device);
  cost.time_ps = matched.price.time_ps();
  matched.plan = {
      .parts = {{Emitter::kSegmentedReduction, body[segments.totals.front().scatter].ref, segments.blocks()}},
      .threads_per_block = kTuning.usual_threads,
      .shared_memory_bytes = shared};
  for (size_t number = 0; number < overwritten.size(); ++number) {
    if (!overwritten[number]) continue;
    matched.plan.updated_inputs.resize(number + 1);
    matched.plan.updated_inputs.back() = body[overwritten[number]].ref;
  }
  matched.residency = Residency::kReductions;
  matched.registers_per_thread = RegistersFor(static_cast<int>(words), segments.unroll);
  matched.blueprint = {.overwritten = std::move(overwritten),
                       .registers_per_thread = matched.registers_per_thread,
                       .segments = std::move(segments)};
  return Allow();
}

}  // namespace hlofuse::native
