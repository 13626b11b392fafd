#include "hlofuse/fusion/native/match.h"

#include <algorithm>
#include <array>
#include <utility>

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/native/long_scans.h"
#include "hlofuse/fusion/native/pairs.h"
#include "hlofuse/fusion/native/registers.h"
#include "hlofuse/fusion/native/segments.h"
#include "hlofuse/fusion/native/top_k.h"
#include "hlofuse/fusion/native/while_match.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse::native {
namespace {

// Instructions are counted more coarsely here than in a summary, and all that a summary allows must pass.
constexpr double kMaxNativeCodeSize = 8 * kMaxCodeSize;
constexpr size_t kStackBytes = 32 << 10;  // Enough for a hundred ops.

Emitter EmitterOf(const Draft& draft, const PartDraft& draft_part) {
  const Part& part = draft_part.part;
  const Stage& first = part.stages.front();
  if (!part.spreads.empty()) return Emitter::kSpreadReduction;
  if (draft.keeps_all_reductions) return Emitter::kResident;
  if (draft_part.has_boxes) return draft.residency == Residency::kHalos ? Emitter::kTile : Emitter::kTranspose;
  if (draft.scans_all_windows && std::ranges::count(part.stages, Emitter::kScan, &Stage::emitter) > 0)
    return Emitter::kScan;
  if (part.stages.size() == 1 && first.emitter != Emitter::kScan) {
    const OpId owner = first.emitter == Emitter::kLoop ? draft.buffers[first.writes.front()].owner : OpId();
    return owner && draft.body[owner].opcode == Opcode::kDynamicUpdateSlice ? Emitter::kInPlaceUpdate : first.emitter;
  }
  const bool finishes_rows = part.stages.size() == 2 && first.emitter == Emitter::kReduction &&
                             draft_part.work.back().elements == draft.body[first.hero].size;
  return finishes_rows ? Emitter::kReduction : Emitter::kResident;
}

void Publish(Draft& draft, Matched& matched) {
  matched.plan = {.threads_per_block = draft.threads,
                  .shared_memory_bytes = draft.shared_memory_bytes,
                  .scratch_bytes = draft.scratch_bytes};
  matched.registers_per_thread = EstimateRegisters(draft);
  matched.residency = draft.residency;
  matched.blueprint = {.registers_per_thread = matched.registers_per_thread};
  matched.blueprint.parts.reserve(draft.parts.size());
  for (PartDraft& each : draft.parts) {
    const Stage& first = each.part.stages.front();
    if (!each.is_epilogue)
      matched.plan.parts.push_back(
          {EmitterOf(draft, each), draft.body[first.hero].ref, each.part.block_count, first.vector_width});
    (each.is_epilogue ? matched.blueprint.epilogues : matched.blueprint.parts).push_back(std::move(each.part));
  }
  if (matched.plan.parts.empty()) matched.plan.parts.push_back({.hero = draft.body[draft.body.results().front()].ref});
  for (size_t number = 0; number < draft.overwritten.size(); ++number) {
    if (!draft.overwritten[number]) continue;
    matched.plan.updated_inputs.resize(number + 1);
    matched.plan.updated_inputs.back() = draft.body[draft.overwritten[number]].ref;
  }
  matched.blueprint.buffers = std::move(draft.buffers);
  matched.blueprint.overwritten = std::move(draft.overwritten);
}

// From its outputs on.
Verdict Complete(Draft& draft, Cost& cost, Price& price) {
  if (draft.keeps_all_reductions) {
    if (!TileWithBoxes(draft)) return Refuse(Reason::kNoEmitter);
  } else if (draft.residency != Residency::kHalos) {
    FormParts(draft);
    if (draft.parts.size() > 1 && draft.live_words > kTuning.few_live_words)
      draft.live_words = std::min(draft.live_words, CountLiveWordsByPart(draft));
  } else if (!TileWithHalos(draft)) {
    return Refuse(Reason::kNoEmitter);
  }
  TallyWork(draft);
  if (!ChooseGeometry(draft)) return Refuse(Reason::kNoEmitter);
  Allocate(draft);
  if (draft.shared_memory_bytes > draft.most_shared_bytes)
    return Refuse(Reason::kSharedMemory, draft.shared_memory_bytes, draft.most_shared_bytes);
  price = PriceDraft(draft, cost);
  return price.code_size <= kMaxNativeCodeSize ? Allow() : FitsCodeSize(price.code_size);
}

// From its outputs on. Publishes the draft if it is the first that fits, or the cheapest.
void Offer(Draft& draft, Verdict& verdict, Matched& matched) {
  Cost cost;
  Price price;
  if (!Complete(draft, cost, price) || (verdict && cost.time_ps >= matched.cost.time_ps)) return;
  matched.cost = cost;
  matched.price = price;
  Publish(draft, matched);
  verdict = Allow();
}

bool KeepsElements(const Draft& draft) {
  return std::ranges::any_of(
      draft.outputs, [](const StageOutput& each) { return each.is_kept && each.kind == StageOutput::Kind::kElements; });
}

Verdict MatchStages(const Body& body, const Device& device, Matched& matched, Residency most) {
  std::array<std::byte, kStackBytes> stack;
  WorkingMemory memory(stack.data(), stack.size());
  const int live_words = CountLiveWords(body, memory);

  // More shared memory leaves room for fewer blocks, so it is taken only where that is priced lower.
  const int64_t all_bytes = device.shared_memory_per_block_bytes;
  const int64_t usual_bytes = device.is_nvidia() ? std::min(all_bytes, kMostStaticSharedBytes) : all_bytes;
  const auto draft_for = [&](Residency residency, int64_t shared_bytes) {
    return Draft{.body = body,
                 .device = device,
                 .memory = memory,
                 .residency = residency,
                 .most_shared_bytes = shared_bytes,
                 .live_words = live_words};
  };

  Verdict verdict;
  bool wants_halos = false;
  bool wants_boxes = false;
  absl::InlinedVector<Residency, 4> too_large;
  for (const Residency residency :
       {Residency::kEverything, Residency::kInputs, Residency::kReductions, Residency::kNothing}) {
    if (residency < most) continue;
    Draft draft = draft_for(residency, usual_bytes);
    if (Verdict outputs = FindStageOutputs(draft); !outputs) return outputs;
    wants_halos |= draft.wants_halos && CanTileWithHalos(draft);
    wants_boxes |= draft.wants_boxes;
    verdict = Complete(draft, matched.cost, matched.price);
    if (verdict.reason == Reason::kSharedMemory && draft.shared_memory_bytes <= all_bytes)
      too_large.push_back(residency);
    if (!verdict) continue;
    Publish(draft, matched);
    // A kept value stops a transpose from being tiled, or leaves the work to a few blocks. That often loses more than
    // keeping it gains.
    if ((draft.has_untiled_transpose || matched.price.latency_ns > kTuning.launch_ns) && KeepsElements(draft)) {
      Draft plain = draft_for(residency, usual_bytes);
      plain.keeps_elements = false;
      if (FindStageOutputs(plain)) Offer(plain, verdict, matched);
    }
    break;
  }
  if (wants_boxes && most == Residency::kHalos) {
    Draft boxed = draft_for(Residency::kReductions, usual_bytes);
    boxed.keeps_all_reductions = true;
    if (FindStageOutputs(boxed)) Offer(boxed, verdict, matched);
  }
  for (const Residency residency : too_large) {
    if (Draft large = draft_for(residency, all_bytes); FindStageOutputs(large)) Offer(large, verdict, matched);
  }
  for (int64_t bytes = usual_bytes; wants_halos && most == Residency::kHalos; bytes = std::min(2 * bytes, all_bytes)) {
    Draft tiled = draft_for(Residency::kHalos, bytes);
    if (!FindStageOutputs(tiled) || !CanTileWithHalos(tiled)) break;
    Offer(tiled, verdict, matched);
    if (bytes == all_bytes || (tiled.threads > 0 && 4 * tiled.shared_memory_bytes < bytes)) break;
  }
  return verdict;
}

}  // namespace

Verdict KeepFaster(const Verdict& first, Matched& matched, const Verdict& second, Matched& rival) {
  if (!second || (first && matched.cost.time_ps <= rival.cost.time_ps)) return first;
  matched = std::move(rival);
  return second;
}

Verdict MatchBody(const Body& body, const Device& device, Matched& matched, Residency most) {
  const auto arguments = std::ssize(body.arguments()) + std::ssize(body.results());
  if (arguments > kMaxArguments) return Refuse(Reason::kTooManyBuffers, arguments, kMaxArguments);
  if (body.results().empty()) return Refuse(Reason::kNoEmitter);
  if (body.loop()) return MatchWhile(body, device, matched);
  if (body.sort()) return MatchTopK(body, device, matched);
  if (body.starts_long_scan() && most == Residency::kHalos && MatchLongScan(body, device, matched)) return Allow();
  const Verdict staged = MatchStages(body, device, matched, most);
  if (most != Residency::kHalos) return staged;
  Matched rival;
  const auto match_rival = body.has_scatters() ? MatchSegments : MatchPairs;
  return KeepFaster(staged, matched, match_rival(body, device, rival), rival);
}

}  // namespace hlofuse::native
