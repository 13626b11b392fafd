// As XLA does: the largest buffers first, each into the smallest result that is free for its whole life. The rest share
// one heap, which is taken to have no holes.
#include "hlofuse/fusion/scheduled/temporary_memory.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "hlofuse/fusion/kernel/arithmetic.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse::scheduled {
namespace {

constexpr int64_t kBufferAlignmentBytes = 256;  // XLA's, in the heap.
constexpr size_t kMostResultsTried = 512;       // Keeps the time linear.

struct Lifetime {
  Time first;
  Time last;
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

bool MayReuseOperands(const Instruction& instruction) {
  return Category(instruction.opcode()) == OpCategory::kElementwise || IsPlainFusion(instruction) ||
         FusionBackendKind(instruction) == "__triton";
}

// XLA's own kernels may write a result over an operand of the same size that dies there. Such an operand is taken to
// end one step sooner.
IdVector<ValueId, Time> FindEnds(const Module& module, const Buffers& buffers) {
  IdVector<ValueId, Time> ends;
  for (const ValueId id : buffers.values.ids()) ends.Add(buffers.values[id].last_read);
  for (const ValueId id : buffers.values.ids()) {
    const Value& result = buffers.values[id];
    if (!MayReuseOperands(module[result.definer])) continue;
    for (const InstructionId operand : module[result.definer].operands()) {
      const std::span<const ValueId> read = buffers.Of({result.definer.computation, operand});
      if (read.size() != 1 || ends[read.front()] != result.written) continue;
      const Shape& shape = *buffers.values[read.front()].shape;
      if (shape.type != result.shape->type || shape.element_count != result.shape->element_count) continue;
      --ends[read.front()];
      break;
    }
  }
  return ends;
}

}  // namespace

MemoryUse EstimateMemoryUse(const Module& module, const Buffers& buffers) {
  const auto bytes_of = [&](BufferId id) {
    return buffers.values[buffers.buffers[id].values.front()].shape->padded_byte_size;
  };
  std::vector<BufferId> order;
  for (const BufferId id : buffers.buffers.ids()) order.push_back(id);
  std::ranges::stable_sort(order, std::greater(),
                           [&](BufferId id) { return std::pair(bytes_of(id), buffers.buffers[id].holds_result); });

  const IdVector<ValueId, Time> ends = FindEnds(module, buffers);
  MemoryUse use{.temporary_bytes = std::vector<int64_t>(buffers.timeline.size() + 1)};
  std::vector<Occupancy> results;
  for (const BufferId id : order) {
    const Buffer& buffer = buffers.buffers[id];
    Occupancy own;
    for (const ValueId each : buffer.values) own.Add({buffers.values[each].written, ends[each]});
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
    for (const auto& [first, last] : own.spans()) {
      if (host != tried.end()) {
        (*host).Add({first, last});
      } else {
        use.temporary_bytes[first] += RoundUp(bytes_of(id), kBufferAlignmentBytes);
        use.temporary_bytes[last + 1] -= RoundUp(bytes_of(id), kBufferAlignmentBytes);
      }
    }
  }
  std::partial_sum(use.temporary_bytes.begin(), use.temporary_bytes.end(), use.temporary_bytes.begin());
  use.peak_temporary_bytes = std::ranges::max(use.temporary_bytes);
  use.temporary_bytes.pop_back();
  return use;
}

}  // namespace hlofuse::scheduled
