#include "hlofuse/fusion/native/bins.h"

#include <algorithm>

#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/float_format.h"

namespace hlofuse::native {
namespace {

bool HasSharedAtomic(const Body& body, const Op& scatter) {
  const std::optional<Opcode> combiner = SimpleCombiner(body.module(), *scatter.instruction);
  if (IsInteger(scatter.type())) return combiner && combiner != Opcode::kMultiply;
  return IsFloating(scatter.type()) && BitWidth(scatter.type()) >= 16 && combiner == Opcode::kAdd;
}

}  // namespace

ElementType BinType(ElementType type) {
  if (BitWidth(type) >= 32) return type;
  return IsFloating(type)                      ? ElementType::kF32
         : Family(type) == TypeFamily::kSigned ? ElementType::kS32
                                               : ElementType::kU32;
}

int64_t SharedBytesOf(const Bins& bins, const Op& scatter) {
  return SharedArrayBytes(scatter.size * bins.copies, SlotBits(BinType(scatter.type())));
}

bool AddsUpRuns(const Body& body, OpId scatter) {
  const Instruction& op = *body[scatter].instruction;
  return OtherAttribute(op, "indices_are_sorted") == "true" && !HasUniqueIndices(op) &&
         SimpleCombiner(body.module(), op);
}

std::vector<Bins> PlanBins(const Draft& draft, const PartDraft& part) {
  const Stage& stage = part.part.stages.front();
  if (stage.emitter != Emitter::kScatter || part.part.stages.size() > 1 || part.is_epilogue ||
      draft.residency > Residency::kInputs)
    return {};
  const int64_t updates = part.work.front().elements;
  const int64_t of_block =
      std::min(updates, std::max(updates / (kTuning.blocks_per_core * draft.device.core_count), kTuning.usual_threads));
  const int64_t most_bytes = draft.most_shared_bytes / std::ssize(stage.writes);
  std::vector<Bins> all;
  for (const BufferId window : stage.writes) {
    const Op& scatter = draft.body[draft.buffers[window].owner];
    Bins& bins = all.emplace_back(Bins{.window = window});
    const int64_t bytes = SharedBytesOf(bins, scatter);
    if (!HasSharedAtomic(draft.body, scatter) || HasUniqueIndices(*scatter.instruction) || bytes > most_bytes ||
        of_block < kTuning.least_updates_of_bin * scatter.size)
      return {};
    bins.copies = PowerOfTwoBelow(std::min({draft.device.warp_size, most_bytes / 2 / bytes,
                                            kTuning.modest_shared_bytes / bytes, of_block / scatter.size / 4}));
  }
  return all;
}

}  // namespace hlofuse::native
