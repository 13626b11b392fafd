#include "hlofuse/fusion/native/top_k.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/native/links.h"
#include "hlofuse/fusion/native/registers.h"

namespace hlofuse::native {
namespace {

constexpr int64_t kElementsPerThread = 4;
constexpr int64_t kLeastTurnsOfBlock = 8;  // For the sorts to be a small part of its work.
constexpr double kFlopsOfExchange = 24;    // For each array, beside the comparisons.

// The length of the slices' head along the sorted dimension. Zero unless they are all that reads the sort.
int64_t HeadOf(const Body& body, OpId sort, size_t along) {
  int64_t head = 0;
  for (const OpId id : body.results()) {
    const Op& slice = body[id];
    if (slice.opcode != Opcode::kSlice || std::ranges::count(body.Leaves(sort), body.operand(id, 0)) == 0) return 0;
    for (size_t d = 0; d < slice.shape->rank(); ++d) {
      const SliceRange range = slice.instruction->attributes().SliceAt(d);
      const bool is_all = range.start == 0 && range.limit == body[sort].shape->first_array().dimensions[d];
      if (range.stride != 1 || (d != along && !is_all)) return 0;
    }
    head = std::max(head, slice.instruction->attributes().SliceAt(along).limit);
  }
  return head;
}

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

void PriceTopK(const Body& body, const TopK& top, const Device& device, Matched& matched) {
  Cost& cost = matched.cost = {.launch_ps = Price().time_ps()};
  const auto elements = static_cast<double>(body[top.sort].size);
  for (const OpId id : body.ids() | std::views::take(top.sort.index() + 1)) {
    cost.bytes_read += body[id].is_input() ? static_cast<double>(body[id].shape->byte_size) : 0;
    cost.flops += body[id].flops * elements;
    cost.operations += body[id].flops > 0 ? elements : 0;
  }
  for (const OpId id : body.results()) cost.bytes_written += static_cast<double>(body[id].shape->byte_size);
  cost.bytes_loaded = cost.bytes_read;
  const double waves = std::ceil(static_cast<double>(top.rows * top.blocks_per_row) /
                                 static_cast<double>(kTuning.blocks_per_core * device.core_count));
  matched.price = StreamingPrice(cost.bytes(), device);
  matched.price.latency_ns =
      waves * BlockNs(body, top, device, static_cast<double>(std::min(top.run, top.length)), cost.flops / elements);
  if (top.blocks_per_row > 1)
    matched.price.latency_ns +=
        kTuning.arrival_ns +
        BlockNs(body, top, device, static_cast<double>(top.blocks_per_row * top.count), body[top.sort].flops);
  cost.time_ps = matched.price.time_ps();
}

}  // namespace

Verdict MatchTopK(const Body& body, const Device& device, Matched& matched) {
  const OpId sort = body.sort();
  const Shape& shape = body[sort].shape->first_array();
  const int64_t along = body[sort].instruction->dimensions().front();
  const auto is_plain_op = [&](OpId id) {
    const Op& op = body[id];
    return op.opcode != Opcode::kScatter && op.opcode != Opcode::kDot && op.opcode != Opcode::kReduce &&
           op.opcode != Opcode::kReduceWindow;
  };
  if (shape.element_count <= 1 || MajorToMinor(shape).back() != along ||
      shape.size_of(along) > std::numeric_limits<int32_t>::max() / 2 ||
      !std::ranges::all_of(body.links(sort), &Link::in_step) || !std::ranges::all_of(body.ids(), is_plain_op) ||
      body.size() > kMaxBuffers) {
    return Refuse(Reason::kNoEmitter);
  }
  TopK top{.sort = sort,
           .rows = shape.element_count / shape.size_of(along),
           .length = shape.size_of(along),
           .count = HeadOf(body, sort, static_cast<size_t>(along)),
           .vector_width = Gcd(kElementsPerThread, shape.size_of(along))};
  if (top.count == 0 || top.rows > kMaxBlocks) return Refuse(Reason::kNoEmitter);
  const int64_t turn = kTuning.usual_threads * kElementsPerThread;
  top.vectors_per_turn = kElementsPerThread / top.vector_width;
  top.most_unsorted = std::max(2 * top.count, kTuning.usual_threads / 2);
  ShareOutRows(device, turn, top);

  // Shared memory starts with the flag for the last block, and then the number of slots that are in use.
  int64_t shared = 2 * kVectorBytes;
  int64_t scratch = top.blocks_per_row > 1 ? RoundUp(top.rows * kCounterBytes, kVectorBytes) : 0;
  const int64_t slots = top.most_unsorted + turn;
  top.positions_at = std::exchange(shared, shared + SharedArrayBytes(slots, 32));
  for (const OpId leaf : body.Leaves(sort)) {
    const int bits = SlotBits(body[leaf].type());
    top.arrays.push_back({leaf, std::exchange(shared, shared + SharedArrayBytes(slots, bits)), scratch});
    if (scratch > 0) scratch += SharedArrayBytes(top.rows * top.blocks_per_row * top.count, bits);
  }
  const int64_t most_shared = std::min(device.shared_memory_per_block_bytes, kMostStaticSharedBytes);
  if (shared > most_shared) return Refuse(Reason::kSharedMemory, shared, most_shared);

  PriceTopK(body, top, device, matched);
  matched.plan = {.parts = {{Emitter::kTopK, body[sort].ref, top.rows * top.blocks_per_row, top.vector_width}},
                  .threads_per_block = kTuning.usual_threads,
                  .shared_memory_bytes = shared,
                  .scratch_bytes = scratch};
  matched.registers_per_thread = RegistersFor(2 * static_cast<int>(top.arrays.size()), kElementsPerThread + 1);
  matched.blueprint = {.overwritten = std::vector<OpId>(body.results().size()),
                       .registers_per_thread = matched.registers_per_thread,
                       .top_k = std::move(top)};
  return Allow();
}

}  // namespace hlofuse::native
