// A thread takes a row through all the trips. Its code names each element, so all are in registers, and none is
// computed twice.

#include <algorithm>

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/native/registers.h"
#include "hlofuse/fusion/native/while_match.h"

namespace hlofuse::native {
namespace {

constexpr double kSchedulersPerCore = 4;     // Hardware.
constexpr double kCyclesPerInstruction = 2;  // Of a warp that is alone on its scheduler.
constexpr double kWordsOfVector = 4;

// Of one thread in one trip.
struct RowWork {
  double code_size = 0;
  double flops = 0;
  double operations = 0;
  double cache_cycles = 0;  // For its whole warp.
  double bytes_read = 0;    // By all threads.
  double widest_words = 0;
  bool streams = false;  // It reads other elements in each trip.
};

// The longer a thread's run, the more cache lines each access of a warp meets.
double CacheCycles(double elements, double run_words, const Device& device) {
  return elements * std::clamp(run_words / kWordsOfVector, 1.0, static_cast<double>(device.warp_size));
}

RowWork CountRowWork(const Body& body, const WhileFacts& facts, const RowSplit& split, const Device& device) {
  RowWork work;
  IdVector<OpId, double> needed(body.size());
  const auto need_all = [&](OpId id) { return needed[id] = static_cast<double>(split.Length(body, id)); };
  for (const Carried& each : facts.states) need_all(each.next);
  if (facts.test) need_all(facts.test);
  for (const Stack& stack : facts.stacks) {
    for (const Link& each : body.links(stack.update).subspan(1)) need_all(each.operand);
    const OpId slice = body.operand(stack.update, 1);
    work.cache_cycles +=
        CacheCycles(needed[slice], static_cast<double>(split.RowOf(body, slice).run * body[slice].words), device);
  }
  IdVector<OpId, double> run(body.size());  // Of an input: how far apart the neighbouring threads read.
  for (const OpId id : body.ids() | std::views::reverse) {
    const Op& op = body[id];
    const double count = std::min(needed[id], static_cast<double>(split.Length(body, id)));
    if (count == 0 || op.is_immediate || op.is_carried()) continue;
    if (split.is_read_anywhere[id] == 0)
      run[id] = std::max(run[id], std::min(count, static_cast<double>(split.RowOf(body, id).run)) * op.words);
    work.code_size += count;
    work.flops += count * (op.is_input() ? 2 : op.flops);
    if (op.flops > 0) work.operations += count;
    if (!op.is_given) work.widest_words = std::max(work.widest_words, count * op.words);
    if (op.is_input()) {
      work.cache_cycles += CacheCycles(count, run[id], device);
      const double elements = std::min(count * static_cast<double>(split.rows), static_cast<double>(op.size));
      work.bytes_read += elements * op.shape->stored_bits / 8;
    }
    const bool looks_up = op.opcode == Opcode::kDynamicSlice || op.opcode == Opcode::kGather;
    work.streams |= looks_up && facts.varies[id] != 0;
    // To find an element of a value in registers by its number, each is tried.
    if (looks_up && facts.varies[body.operand(id, 0)] != 0) {
      const double tries =
          count * static_cast<double>(split.Length(body, body.operand(id, 0)) * std::ssize(facts.states));
      work.code_size += tries;
      work.flops += 4 * tries;
    }
    for (const Link& each : body.links(id)) {
      needed[each.operand] += count * std::max(1.0F, each.reads);
      if (each.reads > 1) work.code_size += count * each.reads;
      if (looks_up || each.in_step) run[each.operand] = std::max(run[each.operand], run[id]);
    }
  }
  return work;
}

}  // namespace

Verdict DraftWhileInThreads(const Body& body, const WhileFacts& facts, const RowSplit& split, const Device& device,
                            WhileDraft& draft) {
  int64_t state_words = 0;
  for (const Carried& each : facts.states) state_words += split.Length(body, each.state) * body[each.state].words;
  if (state_words > kTuning.most_resident_words)
    return Refuse(Reason::kStateTooLarge, 4 * state_words, 4 * kTuning.most_resident_words);
  const RowWork work = CountRowWork(body, facts, split, device);
  if (work.code_size > kTuning.vector_code_size)
    return FitsCodeSize(std::max<double>(work.code_size, kMaxCodeSize + 1));
  const int64_t registers = RegistersFor(1, 2 * (state_words + static_cast<int64_t>(work.widest_words)));
  if (registers > kMaxRegistersPerThread)
    return Refuse(Reason::kStateTooLarge, 4 * registers, 4 * kMaxRegistersPerThread);

  Recurrence& loop = *draft.blueprint.recurrence;
  // Several trips in a row have their loads in flight together.
  while (work.streams && !facts.test && loop.unroll < kTuning.most_unroll &&
         2 * static_cast<double>(loop.unroll) * work.code_size <= kTuning.unrolled_code_size) {
    loop.unroll *= 2;
  }
  for (const Stack& each : facts.stacks) {
    const OpId slice = body.operand(each.update, 1);
    loop.stacks.push_back(
        {draft.blueprint.buffers.Add({.op = slice, .place = Place::kWindow, .at = each.result, .owner = each.update}),
         split.RowOf(body, slice)});
  }
  draft.threads =
      std::clamp(PowerOfTwoBelow(split.rows / device.core_count), device.warp_size, kTuning.transpose_threads);
  const int64_t blocks = CeilDiv(split.rows, draft.threads);
  if (blocks > kMaxBlocks) return Refuse(Reason::kNoEmitter);
  draft.blueprint.parts.push_back({.grid = {blocks}, .block_count = blocks});
  draft.blueprint.registers_per_thread = registers + 2 * (loop.unroll - 1);

  const auto threads_of_core = static_cast<double>(CeilDiv(blocks, device.core_count) * draft.threads);
  const auto resident =
      static_cast<double>(std::min(device.threads_per_core, kRegistersPerCore / RegisterLimitFor(registers)));
  const double warps = threads_of_core / static_cast<double>(device.warp_size);
  const double instructions = work.flops / 2;
  const double waiting_ns = instructions * kCyclesPerInstruction / device.clock_ghz +
                            (work.streams ? kTuning.memory_latency_ns / static_cast<double>(loop.unroll) : 0);
  draft.core_ns = std::max(std::ceil(threads_of_core / resident) * waiting_ns,
                           warps * std::max(instructions / kSchedulersPerCore, work.cache_cycles) / device.clock_ghz);
  draft.flops = work.flops * static_cast<double>(split.rows);
  draft.operations = work.operations * static_cast<double>(split.rows);
  draft.bytes_read = work.bytes_read;
  return Allow();
}

}  // namespace hlofuse::native
