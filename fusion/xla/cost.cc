#include "hlofuse/fusion/xla/cost.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "hlofuse/fusion/backend/rules.h"
#include "hlofuse/fusion/facts/streaming.h"

namespace hlofuse {
namespace {

// XLA parity.
constexpr double kL2Speedup = 2.5;
constexpr double kL1Speedup = 8 * kL2Speedup;
constexpr double kL1BytesPerCore = 2048;
constexpr double kCacheLineBits = 512;
constexpr double kBytesPerBlockPerCycle = 32;
constexpr double kOverlap = 0.95;  // The share of the shorter of computing and memory traffic that the other hides.

}  // namespace

Cost EstimateCost(const Graph& graph, const Summary& summary, const KernelPlan& plan) {
  const Device& device = graph.device();
  const double dram = PeakBytesPerNs(device);
  const auto blocks = static_cast<double>(plan.block_count());
  const auto cores = static_cast<double>(device.core_count);
  const double most = blocks * kBytesPerBlockPerCycle * device.clock_ghz;

  Cost cost{.flops = summary.flops};
  const NodeId first_root = summary.roots.front().node;
  const bool in_place = !plan.updated_inputs.empty();
  const bool is_scatter = plan.emitter() == Emitter::kScatter;
  if (in_place) {
    cost.bytes_written = graph[graph.edges(first_root)[PositionOfUpdates(graph[first_root].opcode)].operand].bytes;
  } else {
    for (const Root& each : summary.roots) cost.bytes_written += graph[each.node].bytes;
  }

  // What an update in place does not read, or a scatter reads only where it writes.
  const std::optional<Origin> updated = in_place ? std::optional(OriginOfOperand(graph, first_root, 0)) : std::nullopt;
  const Paths uncoalesced = plan.emitter() == Emitter::kTranspose ? 0 : kUncoalescedPath;
  double memory_ns = cost.bytes_written / dram;
  double streamed_bytes = 0;  // Coalesced, and read once.
  double total = 0;
  Paths paths = 0;
  // This loop is the planner's hottest, so it is kept flat.
  for (const Access *each = summary.accesses.data(), *end = each + summary.accesses.size(); each != end; ++each) {
    const Node& input = graph[each->input];
    paths |= each->paths;
    total += each->origin != updated ? double{input.bytes} * InputUtilization(graph, *each)
             : is_scatter            ? cost.bytes_written
                                     : 0;
    if (each + 1 != end && each[1].input == each->input) continue;
    const double needed = std::min<double>(total, input.bytes);
    cost.bytes_read += needed;
    if (const bool coalesced = (paths & uncoalesced) == 0; coalesced && total <= needed) {
      streamed_bytes += needed;
    } else {
      const double first_read = coalesced ? dram : dram * std::max<double>(8, input.element_bits) / kCacheLineBits;
      const double speedup = needed < kL1BytesPerCore * cores                      ? kL1Speedup
                             : needed < static_cast<double>(device.l2_cache_bytes) ? kL2Speedup
                                                                                   : 1;
      memory_ns += needed / std::min(first_read, most) + (total - needed) / std::min(first_read * speedup, most);
    }
    total = 0;
    paths = 0;
  }
  memory_ns += streamed_bytes / std::min(dram, most);

  const double lanes =
      static_cast<double>(std::min(plan.threads_per_block, device.fpus_per_core)) * std::min(blocks, cores);
  const double compute_ns = summary.flops / std::max(1.0, std::floor(2 * device.clock_ghz * lanes));
  cost.time_ps = kLaunchPs + ToPicoseconds(compute_ns + memory_ns - kOverlap * std::min(compute_ns, memory_ns));
  if (graph.has_backend_times()) cost.time_ps = ToPicoseconds(1000 * BackendTimeUs(graph, summary, plan, cost));
  return cost;
}

}  // namespace hlofuse
