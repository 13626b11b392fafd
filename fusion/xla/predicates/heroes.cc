// The predicates on reductions, transposes and heroes.
#include <algorithm>
#include <deque>
#include <vector>

#include "hlofuse/fusion/facts/hero.h"
#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/facts/reduction.h"
#include "hlofuse/fusion/facts/transpose.h"
#include "hlofuse/fusion/fusibility.h"
#include "hlofuse/fusion/xla/predicates/hero_search.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse {
namespace {

// The instruction that stands for one side of a merge, in the form that the shared rules take.
class Representative {
 public:
  Representative(InstructionView side, const Device& device)
      : instruction_(GetRealHeroForMultiOutputFusion(side, device)), hero_(AsHero(instruction_, device)) {}

  Output output() const { return {&*instruction_, hero_ ? &*hero_ : nullptr}; }

 private:
  InstructionView instruction_;
  std::optional<Hero> hero_;
};

// Whether a tiled transpose that feeds `consumer` would still be tiled inside it. XLA follows first users only.
bool KeepsTiling(InstructionView producer, InstructionView consumer) {
  const auto position = std::ranges::find(consumer->operands(), producer.id());
  if (!producer.is_fusion() || !consumer.is_fusion() || position == consumer->operands().end()) return true;
  const Computation& body = consumer.body();
  const auto users_of = [&](InstructionId used) {
    return body.ids() | std::views::drop(used.index() + 1) | std::views::filter([&body, used](InstructionId id) {
             return std::ranges::count(body[id].operands(), used) > 0;
           });
  };
  auto parameter_users = users_of(body.parameters[static_cast<size_t>(position - consumer->operands().begin())]);
  if (std::ranges::distance(parameter_users) != 1) return false;
  for (InstructionId at = parameter_users.front();;) {
    auto users = users_of(at);
    if (users.empty()) return true;
    if (body[at].operands().size() != 1 || !IsIntermediate(consumer.fused_root().sibling(at))) return false;
    at = users.front();
  }
}

Verdict CheckHeroes(InstructionView a, const Output& a_output, InstructionView b, const Output& b_output) {
  if (Verdict heroes = HeroesAreCompatible(a_output, b_output); !heroes) return heroes;
  return AllowIf((!a_output.has(Emitter::kTranspose) || KeepsTiling(a, b)) &&
                     (!b_output.has(Emitter::kTranspose) || KeepsTiling(b, a)),
                 Reason::kTilingLost);
}

std::optional<Emitter> EmitterNamedByConfig(const Instruction& fusion) {
  const std::string_view kind = FusionBackendKind(fusion);
  if (kind == "__custom_fusion") return Emitter::kCustom;
  if (kind.starts_with("__triton")) return Emitter::kTriton;
  if (kind == "__cudnn$fusion") return Emitter::kCudnn;
  return std::nullopt;
}

}  // namespace

std::optional<ReductionDimensions> GetReductionKindAndContiguousComponents(InstructionView reduce) {
  return reduce->opcode() == Opcode::kReduce ? NormalizeReduction(reduce) : std::nullopt;
}

Verdict IsReductionFromOrToContiguousDimensions(InstructionView instruction, const Device& device) {
  if (instruction->opcode() != Opcode::kReduce) return Refuse(Reason::kNotAReduce);
  const std::optional<ReductionDimensions> dimensions = NormalizeReduction(instruction);
  return dimensions ? SuitsWarps(*dimensions, device)
                    : Refuse(Reason::kDimensionsNotContiguous, instruction.operand_shape(0));
}

Verdict ReductionIsRaceFree(const ReductionDimensions& dimensions, const Device& device) {
  return FitsOneBlock(dimensions, device);
}

Verdict IsRealReductionHero(InstructionView root, InstructionView hero, const Device& device) {
  if (Verdict unnested = IsReductionFromOrToContiguousDimensions(hero, device); !unnested || root == hero)
    return unnested;
  return FitsOneBlock(NormalizeReduction(hero).value_or(ReductionDimensions()), device);
}

Verdict AreReductionsMultiOutputFusionCompatible(InstructionView a, InstructionView b) {
  if (a->opcode() != Opcode::kReduce || b->opcode() != Opcode::kReduce) return Refuse(Reason::kNotAReduce);
  const std::optional<ReductionDimensions> first = NormalizeReduction(a);
  if (first && first == NormalizeReduction(b)) return Allow();
  return Refuse(Reason::kDifferentReductions, a.operand_shape(0), b.operand_shape(0));
}

std::optional<TransposeDescription> GetDescriptionForTiledTransposeEmitter(InstructionView instruction) {
  return DescribeTiledTranspose(instruction);
}

InstructionView FindNonTrivialHero(InstructionView root) { return HeroSearch(root).HeroOf(root); }

InstructionView GetRealHeroForMultiOutputFusion(InstructionView instruction, const Device& device) {
  if (!instruction.is_fusion()) return instruction;
  const InstructionView root = instruction.fused_root();
  const InstructionId root_id = root.id();
  const std::span<const InstructionId> outputs =
      root->opcode() == Opcode::kTuple && !root->operands().empty() ? root->operands() : std::span(&root_id, 1);
  const HeroSearch search(root);
  for (const InstructionId each : outputs) {
    const InstructionView hero = search.HeroOf(root.sibling(each));
    if (IsRealReductionHero(root.sibling(each), hero, device) || DescribeTiledTranspose(hero)) return hero;
  }
  return root.sibling(outputs.front());
}

Emitter GetEmitterFusionKind(InstructionView instruction, const Device& device) {
  std::deque<Hero> heroes;
  std::vector<Output> outputs;
  const auto add = [&](InstructionView root, InstructionView found) {
    std::optional<Hero> hero = AsHero(found, device);
    outputs.push_back(
        {&*root, hero && (hero->race_free || root == found) ? &heroes.emplace_back(*std::move(hero)) : nullptr});
  };
  if (!instruction.is_fusion()) {
    add(instruction, instruction);
  } else if (const std::optional<Emitter> named = EmitterNamedByConfig(*instruction)) {
    return *named;
  } else {
    const HeroSearch search(instruction.fused_root());
    for (const InstructionView root : FusionRoots(instruction, TupleElements::kAreRoots))
      add(root, search.HeroOf(root));
  }
  return ChooseEmitter(outputs);
}

Verdict IsReduceInputFusion(InstructionView instruction, const Device& device) {
  Verdict verdict = Refuse(Reason::kNotAReduce);
  if (!instruction.is_fusion()) return verdict;
  const HeroSearch search(instruction.fused_root());
  for (const InstructionView root : FusionRoots(instruction, TupleElements::kAreLookedThrough)) {
    const InstructionView hero = search.HeroOf(root);
    if (hero->opcode() == Opcode::kReduce) verdict = IsRealReductionHero(root, hero, device);
    if (verdict) break;
  }
  return verdict;
}

Verdict IsInputFusibleReduction(InstructionView instruction, const Device& device) {
  return instruction.is_fusion() ? IsReduceInputFusion(instruction, device)
                                 : IsReductionFromOrToContiguousDimensions(instruction, device);
}

Verdict IsInputFusibleTranspose(InstructionView instruction) {
  if (!instruction.is_fusion())
    return AllowIf(DescribeTiledTranspose(instruction).has_value(), Reason::kNotATiledTranspose);
  if (instruction->fusion_kind() == FusionKind::kCustom) return Refuse(Reason::kCustomFusion);
  const HeroSearch search(instruction.fused_root());
  return AllowIf(std::ranges::any_of(
                     FusionRoots(instruction, TupleElements::kAreLookedThrough),
                     [&](InstructionView root) { return DescribeTiledTranspose(search.HeroOf(root)).has_value(); }),
                 Reason::kNotATiledTranspose);
}

Verdict FusionHeroesAreCompatible(InstructionView a, InstructionView b, const Device& device) {
  return CheckHeroes(a, Representative(a, device).output(), b, Representative(b, device).output());
}

Verdict ShapesCompatibleForMultiOutputFusion(InstructionView a, InstructionView b, const Device& device) {
  const Representative first(a, device);
  const Representative second(b, device);
  if (Verdict heroes = CheckHeroes(a, first.output(), b, second.output()); !heroes) return heroes;
  return LoopShapesAreCompatible(first.output(), second.output());
}

}  // namespace hlofuse
