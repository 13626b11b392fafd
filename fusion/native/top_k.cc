#include "hlofuse/fusion/native/top_k.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/facts/operand_access.h"
#include "hlofuse/fusion/facts/streaming.h"
#include "hlofuse/fusion/native/kept_ends.h"
#include "hlofuse/fusion/native/registers.h"

namespace hlofuse::native {
namespace {

constexpr int64_t kElementsPerThread = 4;
constexpr int64_t kLeastTurnsOfBlock = 8;  // For the sorts to be a small part of its work.
constexpr double kFlopsOfExchange = 24;    // For each array, beside the comparisons.
constexpr int64_t kUsualEntriesOfLane = 8;
constexpr int64_t kMostWordsOfLane = 64;
constexpr double kCyclesOfDependentOp = 2;  // With the selects of an entry side by side.

void ShareOutRows(const Device& device, int64_t turn, TopK& top) {
  const int64_t turns = CeilDiv(top.length, turn);
  // The last block to arrive should have no more to go through than each of the others had.
  const auto balanced =
      static_cast<int64_t>(std::sqrt(static_cast<double>(top.length) / static_cast<double>(top.count)));
  int64_t blocks =
      std::min({CeilDiv(kTuning.blocks_per_core * device.core_count, top.rows), turns / kLeastTurnsOfBlock, balanced});
  for (blocks = std::max<int64_t>(blocks, 1);; --blocks) {
    top.run = CeilDiv(turns, blocks) * turn;
    top.blocks_per_row = CeilDiv(top.length, top.run);
    if (top.length - (top.blocks_per_row - 1) * top.run >= top.count) return;
  }
}

// What a block takes over so many elements in random order: a sort of its first turn, and a short one each time that
// the number it has seen doubles.
double BlockNs(const Body& body, const TopK& top, const Device& device, double elements, double flops_per_element) {
  const auto threads = static_cast<double>(kTuning.usual_threads);
  const double turn = threads * kElementsPerThread;
  const double exchange_flops =
      2 * body[top.sort].flops + kFlopsOfExchange * static_cast<double>(top.arrays.size() + 1);
  const auto sort_ns = [&](double slots) {
    const double levels = std::ceil(std::log2(std::max(2.0, slots)));
    return levels * (levels + 1) / 2 *
           (kTuning.barrier_ns + std::ceil(slots / 2 / threads) * exchange_flops / device.clock_ghz);
  };
  const double turns = std::ceil(elements / turn);
  return sort_ns(std::min(elements, turn)) +
         std::ceil(std::log2(turns)) * sort_ns(2 * static_cast<double>(top.most_unsorted)) +
         turns * (kTuning.memory_latency_ns + 2 * kTuning.barrier_ns +
                  kElementsPerThread * flops_per_element / device.clock_ghz);
}

Cost CostOfTopK(const Body& body, const TopK& top) {
  Cost cost{.launch_ps = Price().time_ps()};
  for (const OpId id : body.ids()) {
    const auto elements = static_cast<double>(id > top.sort ? top.rows * top.count : body[top.sort].size);
    cost.bytes_read += body[id].is_input() ? static_cast<double>(body[id].shape->byte_size) : 0;
    cost.flops += body[id].flops * elements;
    cost.operations += body[id].flops > 0 ? elements : 0;
  }
  for (const OpId id : body.results()) cost.bytes_written += static_cast<double>(body[id].shape->byte_size);
  cost.bytes_loaded = cost.bytes_read;
  return cost;
}

void PublishTopK(const Body& body, TopK top, KernelPlan plan, Matched& matched) {
  matched.cost.time_ps = matched.price.time_ps();
  matched.plan = std::move(plan);
  matched.plan.parts = {{Emitter::kTopK, body[top.sort].ref, top.blocks, top.vector_width}};
  matched.plan.threads_per_block = kTuning.usual_threads;
  matched.blueprint = {.overwritten = std::vector<OpId>(body.results().size()),
                       .registers_per_thread = matched.registers_per_thread,
                       .top_k = std::move(top)};
}

int64_t MostSharedBytesOfTopK(const Device& device) {
  return std::min(device.shared_memory_per_block_bytes, kMostStaticSharedBytes);
}

Verdict MatchRowsInBlocks(const Body& body, const Device& device, TopK top, Matched& matched) {
  const int64_t turn = kTuning.usual_threads * kElementsPerThread;
  top.vectors_per_turn = kElementsPerThread / top.vector_width;
  top.most_unsorted = std::max(2 * top.count, kTuning.usual_threads / 2);
  ShareOutRows(device, turn, top);
  top.blocks = top.rows * top.blocks_per_row;

  // Shared memory starts with the flag for the last block, and then the number of slots that are in use.
  int64_t shared = 2 * kVectorBytes;
  int64_t scratch = top.blocks_per_row > 1 ? RoundUp(top.rows * kCounterBytes, kVectorBytes) : 0;
  const int64_t slots = top.most_unsorted + turn;
  top.positions_at = std::exchange(shared, shared + SharedArrayBytes(slots, 32));
  for (const OpId leaf : body.Leaves(top.sort)) {
    const int bits = SlotBits(body[leaf].type());
    top.arrays.push_back({leaf, std::exchange(shared, shared + SharedArrayBytes(slots, bits)), scratch});
    if (scratch > 0) scratch += SharedArrayBytes(top.blocks * top.count, bits);
  }
  if (shared > MostSharedBytesOfTopK(device))
    return Refuse(Reason::kSharedMemory, shared, MostSharedBytesOfTopK(device));

  matched.cost = CostOfTopK(body, top);
  const auto waves = static_cast<double>(CeilDiv(top.blocks, kTuning.blocks_per_core * device.core_count));
  const double flops_per_element = matched.cost.flops / static_cast<double>(body[top.sort].size);
  matched.price = StreamingPrice(matched.cost.bytes(), device);
  matched.price.latency_ns =
      waves * BlockNs(body, top, device, static_cast<double>(std::min(top.run, top.length)), flops_per_element);
  if (top.blocks_per_row > 1)
    matched.price.latency_ns +=
        kTuning.arrival_ns +
        BlockNs(body, top, device, static_cast<double>(top.blocks_per_row * top.count), body[top.sort].flops);
  matched.registers_per_thread = RegistersFor(2 * static_cast<int>(top.arrays.size()), kElementsPerThread + 1);
  PublishTopK(body, std::move(top), {.shared_memory_bytes = shared, .scratch_bytes = scratch}, matched);
  return Allow();
}

bool MatchRowsInTeams(const Body& body, const Device& device, TopK top, Matched& matched) {
  const auto lanes = std::bit_ceil(static_cast<uint64_t>(CeilDiv(top.length, kUsualEntriesOfLane)));
  top.team_size = std::min(static_cast<int64_t>(lanes), device.warp_size);
  top.vectors_per_turn = CeilDiv(top.length, top.team_size * top.vector_width);
  const int64_t teams = kTuning.usual_threads / top.team_size;
  top.blocks = CeilDiv(top.rows, teams);
  int64_t shared = 0;
  int words = 1;  // Of an entry, with its position.
  for (const OpId leaf : body.Leaves(top.sort)) {
    const int64_t bytes = SharedArrayBytes(teams * top.count, SlotBits(body[leaf].type()));
    top.arrays.push_back({leaf, std::exchange(shared, shared + bytes)});
    words += body[leaf].words;
  }
  const int64_t entries = top.vectors_per_turn * top.vector_width;
  if (entries * words > kMostWordsOfLane || shared > MostSharedBytesOfTopK(device)) return false;

  // Each step asks the comparator and selects an entry. An exchange first shuffles one, and puts the two in order.
  const double step = body[top.sort].flops + static_cast<double>(words + 2);
  const double exchanges = std::log2(static_cast<double>(top.team_size));
  const double ops_of_thread =
      static_cast<double>(top.count) * (static_cast<double>(entries) * step + exchanges * (step + 3.0 * words));
  matched.cost = CostOfTopK(body, top);
  matched.price = StreamingPrice(matched.cost.bytes(), device);
  const double flops = matched.cost.flops + 2 * ops_of_thread * static_cast<double>(top.blocks * kTuning.usual_threads);
  matched.price.throughput_ns = std::max(matched.price.throughput_ns, flops / PeakFlopsPerNs(device));
  matched.price.latency_ns =
      kTuning.memory_latency_ns + kTuning.barrier_ns + kCyclesOfDependentOp * ops_of_thread / device.clock_ghz;
  matched.registers_per_thread = RegistersFor(words, entries + 3);
  PublishTopK(body, std::move(top), {.shared_memory_bytes = shared}, matched);
  return true;
}

}  // namespace

Verdict MatchTopK(const Body& body, const Device& device, Matched& matched) {
  const OpId sort = body.sort();
  const Shape& shape = body[sort].shape->first_array();
  const int64_t along = body[sort].instruction->dimensions().front();
  const int64_t length = shape.size_of(along);
  const auto is_plain_op = [&](OpId id) {
    const Op& op = body[id];
    if (op.opcode == Opcode::kReduce)
      return id > sort && !op.is_joined_reduce && body[body.operand(id, 0)].size < shape.element_count;
    return op.opcode != Opcode::kScatter && op.opcode != Opcode::kDot && op.opcode != Opcode::kReduceWindow;
  };
  if (shape.element_count <= 1 || MajorToMinor(shape).back() != along ||
      length > std::numeric_limits<int32_t>::max() / 2 || shape.element_count / length > kMaxBlocks ||
      !std::ranges::all_of(body.links(sort), &Link::in_step) || !std::ranges::all_of(body.ids(), is_plain_op) ||
      body.size() > kMaxBuffers) {
    return Refuse(Reason::kNoEmitter);
  }
  const int64_t rows = shape.element_count / length;
  const std::optional<KeptEnds> kept = FindKeptEnds(body, rows);
  if (!kept) return Refuse(Reason::kNoEmitter);
  const TopK top{.sort = sort,
                 .rows = rows,
                 .length = length,
                 .count = std::min(kept->head, kept->tail),
                 .keeps_end = kept->tail < kept->head,
                 .vector_width = Gcd(kElementsPerThread, length)};
  const Verdict in_blocks = MatchRowsInBlocks(body, device, top, matched);
  Matched rival;
  return KeepFaster(in_blocks, matched, AllowIf(MatchRowsInTeams(body, device, top, rival), Reason::kNoEmitter), rival);
}

}  // namespace hlofuse::native
