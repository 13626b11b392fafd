#include "hlofuse/fusion/memory.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "hlofuse/fusion/facts/lifetimes.h"
#include "hlofuse/fusion/facts/op_traits.h"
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

  Lifetimes lifetimes(computation.size(), computation.size());
  IdVector<InstructionId, double> unpacked_bytes(computation.size());
  lifetimes.Use(computation.root.index(), computation.size() - 1);
  for (const InstructionId at : computation.ids() | std::views::reverse) {
    const InstructionView each(module, {id, at});
    const size_t step = at.index();
    const double bytes = donated[at] != 0 ? 0 : static_cast<double>(each->shape().padded_byte_size);
    each->ForEachCallee([&](ComputationId callee) { lifetimes.live().Add(step, step, callee_peaks[callee]); });

    // Each output of a fusion is freed on its own.
    if (each->opcode() == Opcode::kGetTupleElement && each.operand(0).is_fusion()) {
      const InstructionView fusion = each.operand(0);
      lifetimes.Use(step, step);
      if (const std::optional<size_t> updated = InPlaceOperandOf(fusion, each->tuple_index())) {
        lifetimes.LiesIn(step, fusion->operand(*updated).index());
      } else {
        lifetimes.Define(step, fusion.id().index(), bytes);
        unpacked_bytes[fusion.id()] += static_cast<double>(each->shape().padded_byte_size);
      }
      continue;
    }

    const bool renames = ReusesOperandBuffers(each->opcode());
    const std::vector<size_t> in_place = InPlaceOperands(each);
    double own_bytes = renames || each->opcode() == Opcode::kParameter ? 0 : bytes - unpacked_bytes[at];
    for (const size_t position : in_place)
      own_bytes -= static_cast<double>(each.operand_shape(position).padded_byte_size);
    lifetimes.Define(step, step, std::max(0.0, own_bytes));
    for (const InstructionId operand : each->operands())
      renames ? lifetimes.LiesIn(step, operand.index()) : lifetimes.Use(operand.index(), step);
    for (const size_t position : in_place) lifetimes.LiesIn(step, each->operand(position).index());
  }
  return lifetimes.live().Peak(0, computation.size() - 1);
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
