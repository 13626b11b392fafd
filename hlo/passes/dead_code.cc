#include <ranges>
#include <vector>

#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/effects.h"
#include "hlofuse/hlo/passes.h"

namespace hlofuse {
namespace {

using Flags = IdVector<InstructionId, uint8_t>;

// Returns how many instructions are live.
size_t MarkLive(const Computation& computation, const Effects& effects, Flags& live) {
  size_t count = 0;
  live.assign(computation.size());
  live[computation.root] = 1;
  for (const InstructionId id : computation.ids() | std::views::reverse) {
    const Instruction& each = computation[id];
    if (live[id] == 0 && each.opcode() != Opcode::kParameter && each.control_predecessors().empty() &&
        !effects.In(each)) {
      continue;
    }
    live[id] = 1;
    ++count;
    for (const InstructionId needed : each.predecessors()) live[needed] = 1;
  }
  return count;
}

}  // namespace

void EliminateDeadCode(Module& module) {
  const Effects effects(module);
  ComputationWriter writer(module);
  Flags live;
  IdVector<InstructionId, InstructionId> new_ids;
  IdVector<ComputationId, uint8_t> called(module.computation_id_count());
  called[module.entry()] = 1;
  for (const ComputationId id : module.computations() | std::views::reverse) {
    if (called[id] == 0) continue;
    const Computation& computation = module[id];
    if (MarkLive(computation, effects, live) != computation.size()) {
      new_ids.assign(computation.size());
      for (const InstructionId each : computation.ids()) {
        if (live[each] != 0) new_ids[each] = writer.AddMapped(computation[each], new_ids);
      }
      module.Renumber(id, new_ids);
      module.Replace(id, writer.Finish(computation.name, new_ids[computation.root], computation.attributes));
    }
    for (const Instruction& each : module[id].instructions) {
      each.ForEachCallee([&](ComputationId callee) { called[callee] = 1; });
    }
  }
  std::vector<ComputationId> order(module.computations().begin(), module.computations().end());
  std::erase_if(order, [&](ComputationId id) { return called[id] == 0; });
  module.set_order(std::move(order));
}

}  // namespace hlofuse
