// A top-k is a sort that only slices read. Its kernel also computes the elementwise ops that lead to it.

#include <algorithm>

#include "hlofuse/fusion/step/work.h"
#include "hlofuse/fusion/takeover/takeover.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse::takeover {
namespace {

// Whether it is an op that `holds`, or a plain fusion of nothing else.
bool IsAll(InstructionView instruction, bool (*holds)(const Instruction&)) {
  if (!IsPlainFusion(*instruction)) return holds(*instruction);
  return std::ranges::all_of(instruction.body().instructions, [&](const Instruction& each) {
    return each.opcode() == Opcode::kParameter || holds(each);
  });
}

bool IsSlice(const Instruction& op) { return op.opcode() == Opcode::kSlice; }

bool IsPerElement(const Instruction& op) {
  return Category(op.opcode()) == OpCategory::kElementwise || op.opcode() == Opcode::kIota ||
         op.opcode() == Opcode::kBroadcast || (op.opcode() == Opcode::kConstant && op.shape().element_count == 1);
}

}  // namespace

Verdict Finder::TrySort(Takeover& takeover) {
  const InstructionView sort(module_, takeover.anchor);
  std::vector<InstructionId> arrays = {sort.id()};
  if (sort->shape().is_tuple()) arrays.assign(UsersOf(sort).begin(), UsersOf(sort).end());
  for (const InstructionId array : arrays) {
    const auto can_take = [&](InstructionId id) {
      const InstructionView each = sort.sibling(id);
      return IsAll(each, IsSlice) && each->operands().size() == 1 && !Shares(each) && CanFlatten(each);
    };
    const bool is_array =
        array == sort.id() ? !sort->shape().is_tuple() : sort.sibling(array)->opcode() == Opcode::kGetTupleElement;
    if (!is_array || !std::ranges::all_of(UsersOf(sort.sibling(array)), can_take)) return Refuse(Reason::kLibraryCall);
  }

  BodyWriter body(*this, takeover);
  std::vector<InstructionId> operands;
  for (const InstructionId id : sort->operands()) {
    operands.push_back(body.Absorb(sort.sibling(id), [&](InstructionView each) {
      return IsAll(each, IsPerElement) && (each->operands().empty() || UsersOf(each).size() == 1);
    }));
  }
  const InstructionId inner = body.Add(sort, operands);
  if (!inner) return Refuse(Reason::kLibraryCall);
  std::vector<InstructionId> results;
  for (const InstructionId array : arrays) {
    const InstructionId sorted = array == sort.id() ? inner : body.Add(sort.sibling(array), {&inner, 1});
    takeover.absorbed.push_back(array);
    for (const InstructionId slice : UsersOf(sort.sibling(array))) {
      takeover.replacements.push_back({slice, results.size()});
      results.push_back(body.Add(sort.sibling(slice), {&sorted, 1}));
    }
  }
  takeover.body = body.Finish("fused_computation", body.AddResults(results));
  if (Verdict matched = matcher_.Match(takeover.body, takeover.matched); !matched) return matched;
  const std::optional<Work> theirs =
      sort.is_fusion() ? PriceCustomFusion(sort, device_) : PriceLibraryCall(sort, device_);
  takeover.ns_before = theirs ? 1000 * theirs->time_us : 0;
  return CheckGain(takeover, 1000 * takeover.matched.cost.time_us(), takeover.ns_before,
                   kTuning.most_takeover_time_ratio);
}

}  // namespace hlofuse::takeover
