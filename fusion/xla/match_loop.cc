// The loop emitter: a thread computes a few adjacent elements of every root.
#include <algorithm>
#include <bit>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/xla/match.h"

namespace hlofuse {
namespace {

// XLA parity.
constexpr int64_t kFlatThreadsPerBlock = 128;
constexpr int64_t kMaxUnroll = 4;

}  // namespace

int64_t ChooseUnroll(const Candidate& candidate, int64_t elements) {
  const Device& device = candidate.device();
  const bool fills_device = elements >= device.core_count * device.threads_per_core;
  const int64_t unroll = fills_device && candidate.summary.totals.unrolling_hazards == 0
                             ? int64_t{1} << std::countr_zero(static_cast<uint64_t>(elements | kMaxUnroll))
                             : 1;
  // Two threads must not write parts of one byte.
  const int bits = candidate.NarrowestOutput();
  return bits >= 8 ? unroll : std::max(unroll, CeilDiv(8, bits));
}

void LaunchFlat(int64_t elements, int64_t unroll, KernelPlan& plan) {
  const int64_t threads = std::max<int64_t>(1, unroll == 1 ? elements : CeilDiv(elements, unroll));
  plan.threads_per_block = std::min(threads, kFlatThreadsPerBlock);
  plan.parts.front().block_count = CeilDiv(threads, kFlatThreadsPerBlock);
  plan.parts.front().vector_width = unroll;
}

Verdict MatchLoop(const Candidate& candidate, KernelPlan& plan) {
  const int64_t elements = candidate.graph[candidate.summary.roots.front().node].shape().first_array().element_count;
  LaunchFlat(elements, ChooseUnroll(candidate, elements), plan);
  return Allow();
}

}  // namespace hlofuse
