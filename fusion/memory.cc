#include "hlofuse/fusion/memory.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/planner/live_bytes.h"
#include "hlofuse/fusion/xla/predicates/in_place.h"
#include "hlofuse/hlo/aliasing.h"
#include "hlofuse/hlo/call_graph.h"

namespace hlofuse {
namespace {

// Leaves out the parameters, which belong to the caller.
double PeakOf(const Module& module, ComputationId id, const IdVector<ComputationId, double>& callee_peaks) {
  const Computation& computation = module[id];
  IdVector<InstructionId, uint8_t> donated(computation.size());
  for (const Donation& each : FindDonations(module, id)) donated[BehindBitcasts({module, {id, each.output}}).id()] = 1;

  LiveBytes live(computation.size());
  IdVector<InstructionId, size_t> last_uses(computation.size());
  IdVector<InstructionId, double> unpacked_bytes(computation.size());
  last_uses[computation.root] = computation.size() - 1;
  for (const InstructionId at : computation.ids() | std::views::reverse) {
    const InstructionView each(module, {id, at});
    const size_t last_use = std::max<size_t>(last_uses[at], at.index());
    const double bytes = donated[at] != 0 ? 0 : static_cast<double>(each->shape().padded_byte_size);
    each->ForEachCallee([&](ComputationId callee) { live.Add(at.index(), at.index(), callee_peaks[callee]); });
    // Each output of a fusion is freed on its own.
    if (each->opcode() == Opcode::kGetTupleElement && each.operand(0).is_fusion()) {
      if (const std::optional<size_t> updated = InPlaceOperandOf(each.operand(0), each->tuple_index())) {
        size_t& buffer_use = last_uses[each.operand(0)->operand(*updated)];
        buffer_use = std::max(buffer_use, last_use);
        continue;
      }
      live.Add(each->operand(0).index(), last_use, bytes);
      unpacked_bytes[each->operand(0)] += static_cast<double>(each->shape().padded_byte_size);
      continue;
    }
    const bool renames = ReusesOperandBuffers(each->opcode());
    for (const InstructionId operand : each->operands()) {
      last_uses[operand] = std::max<size_t>(last_uses[operand], renames ? last_use : at.index());
    }
    double own_bytes = renames || each->opcode() == Opcode::kParameter ? 0 : bytes - unpacked_bytes[at];
    for (const size_t position : InPlaceOperands(each)) {
      own_bytes -= static_cast<double>(each.operand_shape(position).padded_byte_size);
      last_uses[each->operand(position)] = std::max(last_uses[each->operand(position)], last_use);
    }
    live.Add(at.index(), last_use, std::max(0.0, own_bytes));
  }
  return live.Peak(0, computation.size() - 1);
}

}  // namespace

double EstimatePeakMemoryBytes(const Module& module) {
  IdVector<ComputationId, double> peaks(module.computation_id_count());
  const std::vector<Launcher> launchers = FindLaunchers(module);
  for (const Launcher& each : launchers | std::views::reverse)
    peaks[each.computation] = PeakOf(module, each.computation, peaks);
  const Computation& entry = module[module.entry()];
  double bytes = peaks[module.entry()];
  for (const InstructionId each : entry.parameters) bytes += static_cast<double>(entry[each].shape().padded_byte_size);
  return bytes;
}

}  // namespace hlofuse
