// The predicates that sort single instructions by how they can fuse.
#include <algorithm>

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/fusibility.h"
#include "hlofuse/fusion/xla/predicates/in_place.h"
#include "hlofuse/hlo/effects.h"

namespace hlofuse {
namespace {

bool IsFusionOfKind(FusionKind kind, InstructionView instruction) {
  return instruction.is_fusion() && instruction->fusion_kind() == kind;
}

bool EndsIn(Opcode opcode, FusionKind kind, InstructionView instruction) {
  return IsFusionOfKind(kind, instruction) && instruction.fused_root()->opcode() == opcode;
}

// XLA's HloInstruction::IsFusible.
Verdict IsBasicallyFusible(InstructionView instruction) {
  switch (instruction->opcode()) {
    case Opcode::kCall:
    case Opcode::kConditional:
    case Opcode::kDomain:
    case Opcode::kParameter:
    case Opcode::kWhile:
      return Refuse(Reason::kNotFusible);
    case Opcode::kRng:
      return AllowIf(UserCount(instruction) <= 1, Reason::kNotFusible);
    default:
      return AllowIf(!HasOwnSideEffect(*instruction), Reason::kNotFusible);
  }
}

}  // namespace

Verdict IsInputFusibleScatter(InstructionView instruction) {
  return AllowIf(instruction->opcode() == Opcode::kScatter || EndsIn(Opcode::kScatter, FusionKind::kInput, instruction),
                 Reason::kNotAScatter);
}

Verdict IsInputFusible(InstructionView instruction, const Device& device) {
  if (Verdict basic = IsBasicallyFusible(instruction); !basic) return basic;
  return AllowIf(IsInputFusibleReduction(instruction, device) || IsInputFusibleScatter(instruction) ||
                     IsInputFusibleTranspose(instruction),
                 Reason::kNotInputFusible);
}

Verdict IsNestableVariadicReduction(InstructionView instruction, const Device& device) {
  const bool nested =
      instruction->opcode() == Opcode::kReduce && !IsReductionFromOrToContiguousDimensions(instruction, device);
  return AllowIf(instruction->shape().is_tuple() && (nested || EndsIn(Opcode::kReduce, FusionKind::kLoop, instruction)),
                 Reason::kNotNestableVariadic);
}

Verdict IsNestableVariadicReduceWindow(InstructionView instruction) {
  return AllowIf(instruction->shape().is_tuple() && (instruction->opcode() == Opcode::kReduceWindow ||
                                                     EndsIn(Opcode::kReduceWindow, FusionKind::kLoop, instruction)),
                 Reason::kNotNestableVariadic);
}

Verdict IsUniversallyLoopFusible(InstructionView instruction) {
  if (!instruction->operands().empty() && IsElementwise(instruction)) return Allow();
  switch (instruction->opcode()) {
    case Opcode::kBroadcast:
    case Opcode::kConcatenate:
    case Opcode::kDynamicSlice:
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kGather:
    case Opcode::kPad:
    case Opcode::kReduceWindow:
    case Opcode::kReshape:
    case Opcode::kReverse:
    case Opcode::kSlice:
    case Opcode::kTranspose:
      return Allow();
    default:
      return AllowIf(IsFusionOfKind(FusionKind::kLoop, instruction) || IsWidthPreservingBitcast(instruction),
                     Reason::kNotLoopFusible);
  }
}

Verdict IsLoopFusibleAsProducer(InstructionView instruction) {
  if (Verdict basic = IsBasicallyFusible(instruction); !basic) return basic;
  const Opcode opcode = instruction->opcode();
  if (opcode == Opcode::kIota || opcode == Opcode::kConstant) return Allow();
  if (opcode == Opcode::kReduce) return AllowIf(!instruction->shape().is_tuple(), Reason::kNotLoopFusible);
  return IsUniversallyLoopFusible(instruction);
}

Verdict IsFusibleAsMultiOutputFusionRoot(InstructionView instruction, const Device& device) {
  if (Verdict basic = IsBasicallyFusible(instruction); !basic) return basic;
  if (IsFusionOfKind(FusionKind::kCustom, instruction)) return Refuse(Reason::kCustomFusion);
  return AllowIf(IsFusionOfKind(FusionKind::kLoop, instruction) || IsElementwise(instruction) ||
                     IsInputFusibleReduction(instruction, device) || IsInputFusibleTranspose(instruction),
                 Reason::kNotAMultiOutputRoot);
}

Verdict IsProducerMultiOutputFusible(InstructionView producer) {
  if (producer.is_fusion() && producer.fused_root()->opcode() == Opcode::kTuple)
    return Refuse(Reason::kAlreadyMultiOutput);
  if (!InPlaceOperands(producer).empty()) return Refuse(Reason::kInPlaceOutput);
  if (Verdict loop = IsLoopFusibleAsProducer(producer); !loop) return loop;
  return AllowIf(!IsPhysicallyTransposing(producer), Reason::kPhysicalTranspose);
}

FusionKind ChooseFusionKind(InstructionView producer, InstructionView consumer, const Device& device) {
  return IsInputFusible(producer, device) || IsInputFusible(consumer, device) ? FusionKind::kInput : FusionKind::kLoop;
}

}  // namespace hlofuse
