// As XLA does: the largest buffers first, each into the smallest result that is free for its whole life. The rest share
// one heap.
#include "hlofuse/fusion/scheduled/temporary_memory.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <ranges>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/scheduled/operand_reuse.h"

namespace hlofuse::scheduled {
namespace {

constexpr int64_t kBufferAlignmentBytes = 256;  // XLA's, in the heap.
// These keep the time linear.
constexpr size_t kMostResultsTried = 512;
constexpr size_t kMostPackedBlocks = 2048;

struct Lifetime {
  Time first;
  Time last;
};

struct HeapBlock {
  int64_t bytes;
  Lifetime life;
};

// The times at which one piece of memory is in use.
class Occupancy {
 public:
  bool IsFree(Lifetime wanted) const {
    const auto after = spans_.upper_bound(wanted.last);
    return after == spans_.begin() || std::prev(after)->second < wanted.first;
  }

  void Add(Lifetime span) {
    while (!IsFree(span)) {
      const auto [first, last] = *std::prev(spans_.upper_bound(span.last));
      spans_.erase(first);
      span = {std::min(span.first, first), std::max(span.last, last)};
    }
    spans_.emplace(span.first, span.last);
  }

  const std::map<Time, Time>& spans() const { return spans_; }

 private:
  std::map<Time, Time> spans_;
};

// Each block in turn takes the smallest gap that fits among those that are live with it. Returns the heap's size.
int64_t PackHeap(std::span<const HeapBlock> blocks) {
  struct Placed {
    int64_t offset;
    HeapBlock block;
  };
  std::vector<Placed> placed;  // By offset.
  int64_t size = 0;
  for (const HeapBlock& block : blocks) {
    int64_t free_from = 0;
    std::optional<std::pair<int64_t, int64_t>> best;  // The gap's size and its offset.
    for (const Placed& each : placed) {
      if (each.block.life.last < block.life.first || block.life.last < each.block.life.first) continue;
      const std::pair gap(each.offset - free_from, free_from);
      if (gap.first >= block.bytes && (!best || gap < *best)) best = gap;
      free_from = std::max(free_from, each.offset + each.block.bytes);
    }
    const int64_t offset = best ? best->second : free_from;
    placed.insert(std::ranges::upper_bound(placed, offset, {}, &Placed::offset), {offset, block});
    size = std::max(size, offset + block.bytes);
  }
  return size;
}

int64_t PeakOf(std::span<const HeapBlock> blocks, size_t times) {
  std::vector<int64_t> changes(times + 1);
  for (const HeapBlock& each : blocks) {
    changes[each.life.first] += each.bytes;
    changes[each.life.last + 1] -= each.bytes;
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return std::ranges::max(changes);
}

// XLA tries the largest blocks first, and the longest-lived first.
int64_t HeapBytes(std::vector<HeapBlock> blocks, size_t times) {
  const int64_t least = PeakOf(blocks, times);
  const auto length = [](const HeapBlock& each) { return each.life.last - each.life.first; };
  std::ranges::sort(blocks, std::greater(),
                    [&](const HeapBlock& each) { return std::tuple(each.bytes, length(each), ~each.life.first); });
  blocks.resize(std::min(blocks.size(), kMostPackedBlocks));
  const int64_t by_size = PackHeap(blocks);
  if (by_size <= least) return least;
  std::ranges::sort(blocks, std::greater(),
                    [&](const HeapBlock& each) { return std::tuple(length(each), each.bytes, ~each.life.first); });
  return std::max(least, std::min(by_size, PackHeap(blocks)));
}

}  // namespace

IdVector<ValueId, Time> FindEnds(const Module& module, const Buffers& buffers, Placement placement) {
  IdVector<ValueId, Time> ends;
  for (const ValueId id : buffers.values.ids()) ends.Add(buffers.values[id].last_read);
  for (Time time = 0; time < buffers.timeline.size(); ++time) {
    const InstructionView each(module, buffers.timeline[time]);
    if (buffers.site(each.ref()).begin != time || IsRenaming(*each)) continue;
    const std::span<const ValueId> written = buffers.Of(each.ref());
    std::vector<uint8_t> is_placed(written.size());
    for (size_t position = 0; position < each->operands().size(); ++position) {
      if (!each.operand_shape(position).is_array()) continue;
      const ValueId read = buffers.Of(each.operand(position).ref()).front();
      if (buffers.BufferOf(read).is_read_only()) continue;
      const bool is_plain = buffers.values[read].definer == each.operand(position).ref() && !buffers.SharesBuffer(read);
      for (size_t result = 0; result < written.size() && ends[read] == time; ++result) {
        const bool suits_heap = is_plain && !buffers.SharesBuffer(written[result]) && is_placed[result] == 0;
        if ((placement == Placement::kInHeap && !suits_heap) || !CanReuseOperand(each, position, result)) continue;
        is_placed[result] = 1;
        --ends[read];
      }
    }
  }
  return ends;
}

MemoryUse EstimateMemoryUse(const Module& module, const Buffers& buffers) {
  const auto bytes_of = [&](BufferId id) {
    return buffers.values[buffers.buffers[id].values.front()].shape->padded_byte_size;
  };
  std::vector<BufferId> order;
  for (const BufferId id : buffers.buffers.ids()) order.push_back(id);
  std::ranges::sort(order, std::greater(), [&](BufferId id) {
    return std::tuple(bytes_of(id), buffers.buffers[id].holds_result, ~id.index());
  });

  const IdVector<ValueId, Time> ends_in_heap = FindEnds(module, buffers, Placement::kInHeap);
  MemoryUse use{.ends = FindEnds(module, buffers, Placement::kInAllocation)};
  std::vector<HeapBlock> heap;
  std::vector<Occupancy> results;
  for (const BufferId id : order) {
    const Buffer& buffer = buffers.buffers[id];
    Occupancy own;
    for (const ValueId each : buffer.values) own.Add({buffers.values[each].written, use.ends[each]});
    if (buffer.holds_result || buffer.is_read_only()) {
      use.other_bytes += bytes_of(id);
      if (!buffer.is_read_only()) results.push_back(std::move(own));
      continue;
    }
    const auto has_room = [&](const Occupancy& result) {
      return std::ranges::all_of(own.spans(),
                                 [&](const auto& each) { return result.IsFree({each.first, each.second}); });
    };
    auto tried = results | std::views::reverse | std::views::take(kMostResultsTried);
    const auto host = std::ranges::find_if(tried, has_room);
    if (host == tried.end()) {
      Lifetime life{own.spans().begin()->first, 0};
      for (const ValueId each : buffer.values) {
        use.ends[each] = ends_in_heap[each];
        life.last = std::max(life.last, use.ends[each]);
      }
      heap.push_back({RoundUp(bytes_of(id), kBufferAlignmentBytes), life});
      continue;
    }
    for (const auto& [first, last] : own.spans()) (*host).Add({first, last});
  }
  use.temporary_bytes = HeapBytes(std::move(heap), buffers.timeline.size());
  return use;
}

}  // namespace hlofuse::scheduled
