#include "hlofuse/fusion/facts/hero.h"

#include <algorithm>

#include "hlofuse/fusion/facts/reduction.h"
#include "hlofuse/fusion/facts/transpose.h"
#include "hlofuse/hlo/data_movement.h"

namespace hlofuse {
namespace {

constexpr size_t kMaxHeroConcatenateOperands = 4;  // XLA parity.

const Output* FirstWith(Emitter emitter, std::span<const Output> outputs) {
  const auto found = std::ranges::find_if(outputs, [&](const Output& each) { return each.has(emitter); });
  return found == outputs.end() ? nullptr : &*found;
}

bool AllFitReduction(const Hero& first, std::span<const Output> outputs) {
  return std::ranges::all_of(outputs, [&](const Output& each) {
    if (each.has(Emitter::kReduction)) return each.hero->reduction == first.reduction;
    return each.root->shape().first_array().element_count == first.operand->element_count;
  });
}

bool AllFitTranspose(const Hero& first, std::span<const Output> outputs) {
  return std::ranges::all_of(outputs, [&](const Output& each) {
    if (each.has(Emitter::kTranspose)) return each.hero == &first || each.hero->transpose == first.transpose;
    return BitcastCompatible(each.root->shape(), *first.operand);
  });
}

}  // namespace

std::optional<Hero> AsHero(InstructionView instruction, const Device& device) {
  switch (instruction->opcode()) {
    case Opcode::kReduce: {
      const std::optional<ReductionDimensions> dimensions = NormalizeReduction(instruction);
      if (!dimensions || !SuitsWarps(*dimensions, device)) return std::nullopt;
      return Hero{.emitter = Emitter::kReduction,
                  .race_free = static_cast<bool>(FitsOneBlock(*dimensions, device)),
                  .operand = &instruction.operand_shape(0),
                  .shared_memory_bytes = ReductionSharedMemoryBytes(instruction, *dimensions),
                  .reduction = *dimensions};
    }
    case Opcode::kTranspose: {
      std::optional<TransposeDescription> transpose = DescribeTiledTranspose(instruction);
      if (!transpose) return std::nullopt;
      return Hero{.emitter = Emitter::kTranspose,
                  .operand = &instruction.operand_shape(0),
                  .shared_memory_bytes = transpose->shared_memory_bytes,
                  .transpose = *std::move(transpose)};
    }
    case Opcode::kConcatenate: {
      if (instruction->operands().size() > kMaxHeroConcatenateOperands) return std::nullopt;
      const InstructionId largest = *std::ranges::max_element(instruction->operands(), {}, [&](InstructionId id) {
        return instruction.sibling(id)->shape().element_count;
      });
      return Hero{.emitter = Emitter::kConcatenate, .operand = &instruction.sibling(largest)->shape()};
    }
    default:
      return std::nullopt;
  }
}

Emitter ChooseEmitter(std::span<const Output> outputs) {
  if (const Output* first = FirstWith(Emitter::kReduction, outputs);
      first != nullptr && AllFitReduction(*first->hero, outputs)) {
    return Emitter::kReduction;
  }
  if (const Output* first = FirstWith(Emitter::kTranspose, outputs);
      first != nullptr && AllFitTranspose(*first->hero, outputs)) {
    return Emitter::kTranspose;
  }
  if (outputs.size() != 1) return Emitter::kLoop;
  const Output& only = outputs.front();
  if (only.root->opcode() == Opcode::kScatter) return Emitter::kScatter;
  if (only.root->opcode() == Opcode::kSort) return Emitter::kSort;
  return only.has(Emitter::kConcatenate) && !only.root->shape().is_tuple() ? Emitter::kConcatenate : Emitter::kLoop;
}

Verdict HeroesAreCompatible(const Output& a, const Output& b) {
  if (a.has(Emitter::kReduction) && b.has(Emitter::kReduction)) {
    if (a.hero->reduction == b.hero->reduction) return Allow();
    return Refuse(Reason::kDifferentReductions, a.loop_shape(), b.loop_shape());
  }
  if (a.has(Emitter::kTranspose) && b.has(Emitter::kTranspose)) {
    if (a.hero->transpose == b.hero->transpose) return Allow();
    return Refuse(Reason::kDifferentTransposes, a.loop_shape(), b.loop_shape());
  }
  if (a.is_tiled() && b.is_tiled()) return Refuse(Reason::kTransposeAndReduction);
  const Output& other = a.is_tiled() ? b : a;
  return AllowIf((!a.is_tiled() && !b.is_tiled()) || other.root->opcode() != Opcode::kTranspose,
                 Reason::kUntiledTranspose);
}

Verdict LoopShapesAreCompatible(const Output& a, const Output& b) {
  if (BitcastCompatible(a.loop_shape(), b.loop_shape())) return Allow();
  return Refuse(Reason::kDifferentLoopShapes, a.loop_shape(), b.loop_shape());
}

}  // namespace hlofuse
