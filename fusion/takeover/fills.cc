// A scatter updates its array in place, so two that start from the same zeros need a copy, and cannot share a kernel.

#include "absl/container/flat_hash_set.h"

#include "hlofuse/fusion/takeover/takeover.h"
#include "hlofuse/hlo/passes/rewriter.h"

namespace hlofuse::takeover {

void SeparateFills(Module& module) {
  absl::flat_hash_set<const Instruction*> fills;
  absl::flat_hash_set<const Instruction*> later_scatters;
  for (const ComputationId id : module.computations()) {
    const Computation& computation = module[id];
    for (const Instruction& each : computation.instructions) {
      if (each.opcode() != Opcode::kScatter) continue;
      const Instruction& array = computation[each.operands().front()];
      if (array.opcode() == Opcode::kBroadcast && array.control_predecessors().empty() && !fills.insert(&array).second)
        later_scatters.insert(&each);
    }
  }
  if (later_scatters.empty()) return;
  RewriteInstructions(
      module, [&](InstructionView each) { return later_scatters.contains(&*each); },
      [](InstructionView scatter, Rewriter& out) {
        std::vector<InstructionId> operands(out.operands().begin(), out.operands().end());
        const Instruction fill = out[operands.front()];
        operands.front() = out.Add(Opcode::kBroadcast, fill.shape(), fill.operands(),
                                   {out.Typed(AttributeKey::kDimensions, fill.dimensions())});
        return out.Keep(scatter->shape(), operands);
      });
}

}  // namespace hlofuse::takeover
