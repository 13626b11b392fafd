#include "hlofuse/hlo/call_graph.h"

#include <algorithm>
#include <cstdint>
#include <ranges>

#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/limits.h"

namespace hlofuse {
namespace {

struct Use {
  double runs = 0;
  bool launches = false;
  bool wraps_async_op = false;
  bool off_limits = false;  // Inherited by its callees.
};

bool RunsOnAnotherThread(const Computation& computation) {
  const std::string_view thread = computation.attributes.Text(AttributeKey::kExecutionThread);
  return !thread.empty() && thread != "\"main\"";
}

void VisitCallees(const Instruction& instruction, const Use& caller, IdVector<ComputationId, Use>& uses) {
  const Opcode opcode = instruction.wrapped_opcode();
  const bool launches = opcode == Opcode::kWhile || opcode == Opcode::kConditional || opcode == Opcode::kCall ||
                        opcode == Opcode::kAsyncStart;
  instruction.ForEachCallee([&](ComputationId id) {
    Use& callee = uses[id];
    callee.off_limits |= caller.off_limits || !launches || IsHostCall(instruction);
    if (!launches || !caller.launches) return;
    callee.launches = true;
    callee.wraps_async_op |= opcode == Opcode::kAsyncStart;
    const auto trips = static_cast<double>(KnownTripCount(instruction).value_or(1));
    callee.runs = std::min(callee.runs + caller.runs * trips, kMaxRuns);
  });
}

}  // namespace

std::vector<Launcher> FindLaunchers(const Module& module) {
  std::vector<Launcher> launchers;
  IdVector<ComputationId, Use> uses(module.computation_id_count());
  uses[module.entry()] = {.runs = 1, .launches = true};
  for (const ComputationId id : module.computations() | std::views::reverse) {
    Use use = uses[id];
    if (!use.launches && !use.off_limits) continue;
    use.off_limits |= RunsOnAnotherThread(module[id]);
    if (use.launches) launchers.push_back({id, use.runs, !use.off_limits && !use.wraps_async_op});
    for (const Instruction& each : module[id].instructions) {
      // An async op's later steps may repeat the callee of its start.
      const bool repeats = each.opcode() == Opcode::kAsyncUpdate || each.opcode() == Opcode::kAsyncDone;
      if (MayHaveCallees(each.opcode()) && !repeats) VisitCallees(each, use, uses);
    }
  }
  return launchers;
}

std::vector<ComputationId> ComputationsOutsideFusions(const Module& module) {
  IdVector<ComputationId, uint8_t> in_fusion(module.computation_id_count());
  std::vector<ComputationId> found;
  for (const ComputationId id : module.computations() | std::views::reverse) {
    for (const Instruction& each : module[id].instructions) {
      if (each.wrapped_opcode() == Opcode::kFusion || in_fusion[id] != 0)
        each.ForEachCallee([&](ComputationId callee) { in_fusion[callee] = 1; });
    }
    if (in_fusion[id] == 0) found.push_back(id);
  }
  return found;
}

}  // namespace hlofuse
