#include "hlofuse/fusion/xla/predicates/hero_search.h"

#include <ranges>

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/facts/transpose.h"

namespace hlofuse {

HeroSearch::HeroSearch(InstructionView any_of_body) : reach_(any_of_body.computation().size()) {
  const Computation& body = any_of_body.computation();
  for (const InstructionId id : body.ids()) {
    const InstructionView each = any_of_body.sibling(id);
    Reach& reach = reach_[id];
    reach.epilogue_start = id;
    if (DescribeTiledTranspose(each)) reach.transposes.only = id;
    if (each->opcode() == Opcode::kConcatenate) reach.concatenates.only = id;
    if (!IsIntermediate(each)) continue;
    if (each->operands().size() == 1) reach.epilogue_start = reach_[each->operand(0)].epilogue_start;
    for (const InstructionId operand : each->operands()) {
      reach.transposes.Add(reach_[operand].transposes);
      reach.concatenates.Add(reach_[operand].concatenates);
    }
  }
  for (const InstructionId id : body.ids() | std::views::reverse) {
    const bool passes = body[id].opcode() == Opcode::kTuple || IsIntermediate(any_of_body.sibling(id));
    for (const InstructionId operand : body[id].operands()) {
      reach_[operand].feeds_non_intermediate |= !passes || reach_[id].feeds_non_intermediate;
    }
  }
}

InstructionView HeroSearch::HeroOf(InstructionView root) const {
  const Reach& reach = reach_[root.id()];
  for (const InstructionId candidate : {reach.transposes.only, reach.concatenates.only}) {
    if (candidate && !reach_[candidate].feeds_non_intermediate) return root.sibling(candidate);
  }
  const InstructionView start = root.sibling(reach.epilogue_start);
  return start->opcode() == Opcode::kReduce ? start : root;
}

std::vector<InstructionView> FusionRoots(InstructionView fusion, TupleElements get_tuple_elements) {
  std::vector<InstructionView> roots;
  std::vector<InstructionView> stack = {fusion.fused_root()};
  while (!stack.empty()) {
    InstructionView each = stack.back();
    stack.pop_back();
    if (each->opcode() == Opcode::kTuple) {
      for (const InstructionId operand : each->operands() | std::views::reverse) stack.push_back(each.sibling(operand));
    } else if (each->opcode() == Opcode::kGetTupleElement && get_tuple_elements == TupleElements::kAreLookedThrough) {
      const InstructionView tuple = each.operand(0);
      stack.push_back(tuple->opcode() == Opcode::kTuple ? tuple.operand(each->tuple_index()) : tuple);
    } else {
      roots.push_back(each);
    }
  }
  return roots;
}

}  // namespace hlofuse
