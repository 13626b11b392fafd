#include "hlofuse/fusion/step/memory_profile.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <ranges>
#include <tuple>
#include <utility>

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/memory.h"
#include "hlofuse/fusion/scheduled/temporary_memory.h"
#include "hlofuse/fusion/step/schedulable.h"
#include "hlofuse/fusion/xla/predicates/in_place.h"

namespace hlofuse {
namespace {

using scheduled::Buffer;
using scheduled::BufferId;
using scheduled::Time;
using scheduled::Value;
using scheduled::ValueId;

constexpr size_t kMostBuffersTried = 256;  // For one value. This keeps the time linear.

class MemoryProfiler {
 public:
  MemoryProfiler(const Schedulable& schedulable, scheduled::Buffers buffers)
      : module_(schedulable.module),
        originals_(schedulable.originals),
        buffers_(std::move(buffers)),
        ends_(scheduled::FindEnds(module_, buffers_, scheduled::Placement::kInAllocation)) {}

  MemoryProfile Run() && {
    FindWriters();
    for (const BufferId id : buffers_.buffers.ids()) SeparateOverlappingValues(id);
    const scheduled::MemoryUse use = scheduled::EstimateMemoryUse(module_, buffers_);
    ends_ = use.ends;
    MemoryProfile profile{.peak_bytes =
                              static_cast<double>(use.temporary_bytes) + static_cast<double>(use.other_bytes)};
    const std::vector<Span> spans = FindSpans();
    std::vector<double> live(buffers_.timeline.size() + 1);
    for (const Span& each : spans) {
      const auto bytes = static_cast<double>(buffers_.values[each.value].shape->padded_byte_size);
      live[each.first] += bytes;
      live[each.end] -= bytes;
    }
    std::partial_sum(live.begin(), live.end(), live.begin());
    Time peak = 0;
    for (Time time = 0; time < buffers_.timeline.size(); ++time) {
      const InstructionRef instruction = buffers_.timeline[time];
      const bool is_higher = live[time] > live[peak];
      if (time > 0 && !is_higher && scheduled::IsRenaming(module_[instruction])) continue;
      if (is_higher) {
        peak = time;
        profile.peak_sample = profile.timeline.size();
      }
      profile.timeline.push_back({Original(instruction), live[time]});
    }
    for (const Span& each : spans) {
      const Shape* shape = buffers_.values[each.value].shape;
      if (each.first <= peak && peak < each.end && shape->byte_size > 0)
        profile.at_peak.push_back({Original(buffers_.values[writers_[each.value]].definer), shape, RoleOf(each.value)});
    }
    std::ranges::sort(profile.at_peak, {}, [](const LiveBuffer& each) {
      return std::tuple(-each.shape->padded_byte_size, each.writer, each.shape->text, each.role);
    });
    return profile;
  }

 private:
  struct Span {
    ValueId value;
    Time first;
    Time end;  // The first time after it.
  };

  InstructionRef Original(InstructionRef ref) const { return {originals_[ref.computation], ref.instruction}; }

  // A loop's own name says nothing of what one of its arrays is.
  void FindWriters() {
    for (const ValueId id : buffers_.values.ids()) writers_.Add(id);
    for (Time time = 0; time < buffers_.timeline.size(); ++time) {
      const InstructionRef loop = buffers_.timeline[time];
      if (module_[loop].opcode() != Opcode::kWhile || buffers_.site(loop).end != time) continue;
      const ComputationId body = module_[loop].attributes().Callee(AttributeKey::kBody);
      const std::span<const ValueId> next = buffers_.Of({body, module_[body].root});
      for (const std::span<const ValueId> values : {buffers_.StateOf(loop), buffers_.Of(loop)}) {
        for (size_t at = 0; at < values.size(); ++at) {
          if (buffers_.values[values[at]].definer == loop) writers_[values[at]] = writers_[next[at]];
        }
      }
      for (const ValueId each : next) {
        if (buffers_.values[each].written > buffers_.site(loop).begin) carried_.push_back(writers_[each]);
      }
    }
    std::ranges::sort(carried_);
  }

  BufferRole RoleOf(ValueId id) const {
    const InstructionView writer(module_, buffers_.values[writers_[id]].definer);
    if (writer->opcode() == Opcode::kParameter) return BufferRole::kArgument;
    if (writer->opcode() == Opcode::kConstant) return BufferRole::kConstant;
    if (!std::ranges::binary_search(carried_, writers_[id]))
      return buffers_.values[id].is_result ? BufferRole::kResult : BufferRole::kTemporary;
    InstructionView output = writer.is_fusion() ? writer.fused_root() : writer;
    if (output->opcode() == Opcode::kTuple) {
      const std::span<const ValueId> outputs = buffers_.Of(writer.ref());
      const auto at = static_cast<size_t>(std::ranges::find(outputs, writers_[id]) - outputs.begin());
      if (at < output->operands().size()) output = output.operand(at);
    }
    return BehindBitcasts(output)->opcode() == Opcode::kDynamicUpdateSlice ? BufferRole::kLoopHistory
                                                                           : BufferRole::kLoopState;
  }

  bool CanFollow(const Buffer& buffer, ValueId id) const {
    const Value& value = buffers_.values[id];
    const Time end = ends_[buffer.values.back()];
    if (buffer.is_read_only() || buffers_.values[buffer.values.back()].is_result) return false;
    return end < value.written || (end == value.written && !InPlaceAliases({module_, value.definer}).empty());
  }

  // Where values that should share a buffer are live at once, XLA inserts a copy, and so another buffer.
  void SeparateOverlappingValues(BufferId id) {
    Buffer whole = std::exchange(buffers_.buffers[id], {});
    std::ranges::sort(whole.values, {}, [&](ValueId each) { return std::pair(buffers_.values[each].written, each); });
    std::vector<BufferId> parts;
    for (const ValueId each : whole.values) {
      auto tried = parts | std::views::take(kMostBuffersTried);
      const auto free =
          std::ranges::find_if(tried, [&](BufferId part) { return CanFollow(buffers_.buffers[part], each); });
      Value& value = buffers_.values[each];
      value.buffer = free != tried.end() ? *free : parts.emplace_back(parts.empty() ? id : buffers_.buffers.Add({}));
      Buffer& part = buffers_.buffers[value.buffer];
      part.values.push_back(each);
      part.holds_result |= value.is_result;
      part.holds_argument |= module_[value.definer].opcode() == Opcode::kParameter;
      part.holds_constant |= module_[value.definer].opcode() == Opcode::kConstant;
      part.is_donated = whole.is_donated && part.holds_argument;
    }
  }

  // When each value holds its buffer.
  std::vector<Span> FindSpans() const {
    std::vector<Span> spans;
    for (const BufferId id : buffers_.buffers.ids()) {
      const Buffer& buffer = buffers_.buffers[id];
      auto next = static_cast<Time>(buffers_.timeline.size());
      for (const ValueId each : buffer.values | std::views::reverse) {
        const Time written = buffers_.values[each].written;
        spans.push_back({each, written, buffer.is_read_only() ? next : std::min(next, ends_[each] + 1)});
        next = written;
      }
    }
    return spans;
  }

  const Module& module_;
  const IdVector<ComputationId, ComputationId>& originals_;
  scheduled::Buffers buffers_;
  IdVector<ValueId, Time> ends_;
  IdVector<ValueId, ValueId> writers_;
  std::vector<ValueId> carried_;  // The writers of loops' arrays, sorted.
};

}  // namespace

std::string_view Name(BufferRole role) {
  constexpr std::string_view kNames[] = {"argument", "constant", "result", "loop_history", "loop_state", "temporary"};
  return kNames[static_cast<size_t>(role)];
}

MemoryProfile ProfileMemory(const Module& module) {
  if (const std::optional<Schedulable> schedulable = MakeSchedulable(module)) {
    absl::StatusOr<scheduled::Buffers> buffers = scheduled::FollowBuffers(schedulable->module);
    if (buffers.ok()) return MemoryProfiler(*schedulable, *std::move(buffers)).Run();
  }
  return {.peak_bytes = EstimatePeakMemoryBytes(module)};
}

}  // namespace hlofuse
