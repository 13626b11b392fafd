// XLA:GPU's fusibility predicates, under XLA's names and with XLA's answers, and a reason for each "no".
//
// They judge instructions and fusions as they stand in a verified module. Each costs at most a walk over the bodies
// of the fusions that it is given. Two that are asked about together must be in the same computation.
#pragma once

#include <cstdint>
#include <optional>

#include "hlofuse/fusion/device.h"
#include "hlofuse/fusion/kernel_plan.h"
#include "hlofuse/fusion/tiling.h"
#include "hlofuse/fusion/verdict.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// Reductions and transposes.

// Nothing unless it is a reduce whose kept or reduced dimensions are adjacent in memory.
std::optional<ReductionDimensions> GetReductionKindAndContiguousComponents(InstructionView reduce);
// Whether it is an unnested reduce: one that threads work on together.
Verdict IsReductionFromOrToContiguousDimensions(InstructionView instruction, const Device& device);
// Whether one block can finish each result.
Verdict ReductionIsRaceFree(const ReductionDimensions& dimensions, const Device& device);
// Whether `hero` is an unnested reduce that is the root, or can finish before the root's epilogue.
Verdict IsRealReductionHero(InstructionView root, InstructionView hero, const Device& device);
// Whether two reduces have the same kind and the same three sizes.
Verdict AreReductionsMultiOutputFusionCompatible(InstructionView a, InstructionView b);
std::optional<TransposeDescription> GetDescriptionForTiledTransposeEmitter(InstructionView instruction);

// Heroes and emitters.

// The transpose, concatenate or reduce that `root`, an instruction of a fusion's body, is an epilogue of; else `root`.
InstructionView FindNonTrivialHero(InstructionView root);
// The instruction that stands for a fusion when outputs are merged. A bare instruction stands for itself.
InstructionView GetRealHeroForMultiOutputFusion(InstructionView instruction, const Device& device);
// Never kInPlaceUpdate: for that, ask CanEmitFusedDynamicUpdateSliceInPlace about a kLoop answer.
Emitter GetEmitterFusionKind(InstructionView instruction, const Device& device);

// One instruction.

Verdict IsReduceInputFusion(InstructionView instruction, const Device& device);
Verdict IsInputFusibleReduction(InstructionView instruction, const Device& device);
Verdict IsInputFusibleTranspose(InstructionView instruction);
Verdict IsInputFusibleScatter(InstructionView instruction);
Verdict IsInputFusible(InstructionView instruction, const Device& device);
Verdict IsNestableVariadicReduction(InstructionView instruction, const Device& device);
Verdict IsNestableVariadicReduceWindow(InstructionView instruction);
Verdict IsUniversallyLoopFusible(InstructionView instruction);
Verdict IsLoopFusibleAsProducer(InstructionView instruction);
Verdict IsFusibleAsMultiOutputFusionRoot(InstructionView instruction, const Device& device);
Verdict IsProducerMultiOutputFusible(InstructionView producer);

// Two instructions.

FusionKind ChooseFusionKind(InstructionView producer, InstructionView consumer, const Device& device);
// Takes the two instructions or fusions, and finds their heroes itself.
Verdict FusionHeroesAreCompatible(InstructionView a, InstructionView b, const Device& device);
// Whether one kernel can write the outputs of both, be they siblings or producer and consumer. Fusibility and cycles
// are the caller's to check.
Verdict ShapesCompatibleForMultiOutputFusion(InstructionView a, InstructionView b, const Device& device);

// Budgets.

enum class Pairing : uint8_t { kSiblings, kConsumerAndProducer };
// Shared memory, reductions, and operands and outputs.
Verdict FusionFitsInBudget(InstructionView first, InstructionView second, const Device& device,
                           Pairing pairing = Pairing::kSiblings);
// The opposite of XLA's ProducerConsumerMergedTooLarge, so that its "no" can carry the numbers.
Verdict ProducerConsumerFitInCodeSize(InstructionView producer, InstructionView consumer);
inline bool ProducerConsumerMergedTooLarge(InstructionView producer, InstructionView consumer) {
  return !ProducerConsumerFitInCodeSize(producer, consumer);
}

// Updates in place.

Verdict CanEmitInputFusedScatter(InstructionView producer, InstructionView consumer);
Verdict ShouldFuseInPlaceOp(InstructionView producer, InstructionView consumer);
// Assumes that buffer assignment will let each output share its parameter's buffer.
Verdict CanEmitFusedDynamicUpdateSliceInPlace(InstructionView fusion);

}  // namespace hlofuse
