#include "hlofuse/fusion/xla/cost.h"

#include <algorithm>
#include <cmath>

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
    cost.bytes_written = graph[graph.edges(first_root)[is_scatter ? 2 : 1].operand].bytes;
  } else {
    for (const Root& each : summary.roots) cost.bytes_written += graph[each.node].bytes;
  }

  double memory_ns = cost.bytes_written / dram;
  summary.ForEachInput([&](std::span<const Access> accesses) {
    const Node& input = graph[accesses.front().input];
    double total = 0;
    bool coalesced = true;
    for (const Access& each : accesses) {
      coalesced &= (each.paths & kUncoalescedPath) == 0 || plan.emitter() == Emitter::kTranspose;
      if (in_place && each.origin == Origin::Operand(graph.edge_id(first_root, 0))) {
        total += is_scatter ? cost.bytes_written : 0;  // A scatter combines with what was there.
      } else {
        total += double{input.bytes} * InputUtilization(graph, each);
      }
    }
    const double needed = std::min<double>(total, input.bytes);
    const double first_read = coalesced ? dram : dram * std::max<double>(8, input.element_bits) / kCacheLineBits;
    cost.bytes_read += needed;
    memory_ns += needed / std::min(first_read, most);
    if (total <= needed) return;
    const double read_again = needed < kL1BytesPerCore * cores                      ? first_read * kL1Speedup
                              : needed < static_cast<double>(device.l2_cache_bytes) ? first_read * kL2Speedup
                                                                                    : first_read;
    memory_ns += (total - needed) / std::min(read_again, most);
  });

  const double lanes =
      static_cast<double>(std::min(plan.threads_per_block, device.fpus_per_core)) * std::min(blocks, cores);
  const double compute_ns = summary.flops / std::max(1.0, std::floor(2 * device.clock_ghz * lanes));
  cost.time_ps = kLaunchPs + ToPicoseconds(compute_ns + memory_ns - kOverlap * std::min(compute_ns, memory_ns));
  if (graph.has_backend_times()) cost.time_ps = ToPicoseconds(1000 * BackendTimeUs(graph, summary, plan, cost));
  return cost;
}

}  // namespace hlofuse
