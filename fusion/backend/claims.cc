#include "hlofuse/fusion/backend/claims.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"

#include "hlofuse/fusion/native/scan_tree.h"
#include "hlofuse/hlo/distinct.h"

namespace hlofuse {
namespace {

bool IsViewOfOperand(Opcode opcode) { return opcode == Opcode::kBitcast || opcode == Opcode::kBroadcast; }

bool IsRepeatedFreely(Opcode opcode) {
  return IsViewOfOperand(opcode) || opcode == Opcode::kIota || opcode == Opcode::kConstant;
}

bool CanBeClaimed(Opcode opcode) {
  const OpCategory category = Category(opcode);
  return category == OpCategory::kElementwise || category == OpCategory::kIndexing || category == OpCategory::kLibrary;
}

class ClaimFinder {
 public:
  ClaimFinder(const Module& module, ComputationId id)
      : module_(module), id_(id), computation_(module[id]), facts_(computation_.size()), claims_(computation_.size()) {
    for (const InstructionId each : computation_.ids()) {
      const Instruction& instruction = computation_[each];
      facts_[each].source = IsViewOfOperand(instruction.opcode()) ? facts_[instruction.operand(0)].source : each;
      for (const InstructionId operand : instruction.operands()) ++facts_[operand].uses;
      for (const InstructionId earlier : instruction.control_predecessors())
        facts_[earlier].has_control_edge = facts_[each].has_control_edge = true;
    }
    ++facts_[computation_.root].uses;
  }

  Claims Run(absl::FunctionRef<std::vector<InstructionView>(InstructionView)> claim) && {
    for (const InstructionId id : computation_.ids() | std::views::reverse) {
      if (!claims_[id] && CanBeClaimed(computation_[id].opcode())) Consider(claim({module_, {id_, id}}));
    }
    return std::move(claims_);
  }

 private:
  struct Facts {
    InstructionId source;  // Behind its views.
    uint32_t uses = 0;
    bool has_control_edge = false;
  };

  void Consider(const std::vector<InstructionView>& listed) {
    std::vector<InstructionId> ops;
    for (const InstructionView each : listed) {
      if (&each.module() != &module_ || each.ref().computation != id_) return;
      if (!IsRepeatedFreely(each->opcode())) ops.emplace_back(each.id().index());
    }
    if (ops.empty()) return;
    SortDistinct(ops);

    // The views between two of the ops are members too.
    std::vector<InstructionId> members = ops;
    absl::flat_hash_map<InstructionId, uint32_t> uses_inside;
    for (size_t at = 0; at < members.size(); ++at) {
      for (const InstructionId operand : computation_[members[at]].operands()) {
        if (!std::ranges::binary_search(ops, facts_[operand].source)) continue;
        if (++uses_inside[operand] == 1 && operand != facts_[operand].source) members.push_back(operand);
      }
    }
    const auto fits = [&](InstructionId each) {
      const Facts& facts = facts_[each];
      return !claims_[each] && !facts.has_control_edge && CanBeClaimed(computation_[each].opcode()) &&
             (each == ops.back() || (facts.uses > 0 && uses_inside[each] == facts.uses));
    };
    if (!std::ranges::all_of(members, fits)) return;
    for (const InstructionId each : members) claims_[each] = ops.back();
  }

  const Module& module_;
  ComputationId id_;
  const Computation& computation_;
  IdVector<InstructionId, Facts> facts_;
  Claims claims_;
};

}  // namespace

Claims FindClaims(const Graph& graph, ComputationId computation) {
  if (const Backend* backend = graph.backend())
    return backend->claim ? ClaimFinder(graph.module(), computation).Run(backend->claim) : Claims();
  const auto starts_scan = [](const Instruction& each) {
    return each.opcode() == Opcode::kReduceWindow && native::StartsLongScan(each);
  };
  if (graph.target().emitters() != Emitters::kNative ||
      std::ranges::none_of(graph.module()[computation].instructions, starts_scan))
    return {};
  return ClaimFinder(graph.module(), computation).Run([](InstructionView root) {
    return native::AsLongScan(root).value_or(native::ScanTree()).ops;
  });
}

}  // namespace hlofuse
