// The predicates on what two instructions would hold together.
#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_set.h"

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/facts/hero.h"
#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/fusibility.h"
#include "hlofuse/hlo/data_movement.h"
#include "hlofuse/hlo/distinct.h"

namespace hlofuse {
namespace {

struct OnChipUse {
  int64_t shared_memory_bytes = 0;
  int64_t unnested_reductions = 0;
};

void AddOnChipUse(InstructionView side, const Device& device, OnChipUse& use) {
  std::vector<InstructionView> stack = {side};
  while (!stack.empty()) {
    const InstructionView each = stack.back();
    stack.pop_back();
    if (each.is_fusion()) {
      for (const InstructionId id : each.body().ids()) stack.push_back(each.fused_root().sibling(id));
    } else if (const std::optional<Hero> hero = AsHero(each, device)) {
      use.shared_memory_bytes += hero->shared_memory_bytes;
      use.unnested_reductions += hero->emitter == Emitter::kReduction ? 1 : 0;
    }
  }
}

bool SharesIndexWithOperands(InstructionView instruction) {
  const Opcode opcode = instruction->opcode();
  return IsElementwise(instruction) || opcode == Opcode::kTuple || opcode == Opcode::kGetTupleElement ||
         (opcode == Opcode::kBitcast && EqualIgnoringElementType(instruction->shape(), instruction.operand_shape(0)));
}

// How often each instruction of a body is emitted: once for each different index that it is asked for at.
IdVector<InstructionId, double> EmissionCounts(InstructionView fusion) {
  const Computation& body = fusion.body();
  // An origin is an instruction whose index is computed afresh. Others inherit the origins of their users.
  IdVector<InstructionId, std::vector<InstructionId>> origins(body.size());
  IdVector<InstructionId, double> as_origin(body.size());
  IdVector<InstructionId, double> counts(body.size());
  origins[body.root] = {body.root};
  as_origin[body.root] = 1;
  for (const InstructionId id : body.ids() | std::views::reverse) {
    std::vector<InstructionId> own = std::move(origins[id]);
    SortDistinct(own);
    for (const InstructionId origin : own) counts[id] += as_origin[origin];
    const bool shares_index = SharesIndexWithOperands(fusion.fused_root().sibling(id));
    for (const InstructionId operand : body[id].operands()) {
      if (shares_index) {
        origins[operand].insert(origins[operand].end(), own.begin(), own.end());
      } else {
        origins[operand].push_back(operand);
        as_origin[operand] += counts[id];
      }
    }
  }
  return counts;
}

double Total(const IdVector<InstructionId, double>& counts) {
  double total = 0;
  for (const InstructionId id : counts.ids()) total += counts[id];
  return total;
}

}  // namespace

Verdict FusionFitsInBudget(InstructionView first, InstructionView second, const Device& device, Pairing pairing) {
  OnChipUse use;
  AddOnChipUse(first, device, use);
  AddOnChipUse(second, device, use);
  if (Verdict on_chip = FitsOnChip(use.shared_memory_bytes, use.unnested_reductions, device); !on_chip) return on_chip;

  const int64_t outputs = SubshapeCount(first->shape()) + SubshapeCount(second->shape());
  if (std::ssize(first->operands()) + std::ssize(second->operands()) - 1 + outputs <= kMaxBuffers) return Allow();
  absl::flat_hash_set<InstructionId> operands(first->operands().begin(), first->operands().end());
  operands.insert(second->operands().begin(), second->operands().end());
  operands.erase(first.id());
  operands.erase(second.id());
  if (pairing == Pairing::kConsumerAndProducer && operands.size() <= first->operands().size()) return Allow();
  const int64_t buffers = std::ssize(operands) + outputs;
  return buffers > kMaxBuffers ? Refuse(Reason::kTooManyBuffers, buffers, kMaxBuffers) : Allow();
}

Verdict ProducerConsumerFitInCodeSize(InstructionView producer, InstructionView consumer) {
  const double producer_size = producer.is_fusion() ? Total(EmissionCounts(producer)) : 1;
  if (!consumer.is_fusion()) return FitsCodeSize(producer_size + 1);
  const IdVector<InstructionId, double> counts = EmissionCounts(consumer);
  const auto position =
      static_cast<size_t>(std::ranges::find(consumer->operands(), producer.id()) - consumer->operands().begin());
  const double copies = position < consumer->operands().size() ? counts[consumer.body().parameters[position]] : 1;
  return FitsCodeSize(producer_size * copies + Total(counts));
}

}  // namespace hlofuse
