// The reduction emitter: the threads of a warp or a block share each result, and combine their parts with shuffles.
#include <algorithm>
#include <bit>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/facts/reduction.h"
#include "hlofuse/fusion/xla/match.h"

namespace hlofuse {
namespace {

// XLA parity.
constexpr int64_t kTargetThreadsPerBlock = 256;
constexpr int64_t kSmallColumnThreads = 128;
constexpr int64_t kLoadBits = 64;
constexpr int64_t kMaxLoadBits = 128;

void LaunchRows(int64_t rows, int64_t threads_per_row, KernelPlan& plan) {
  const int64_t rows_per_block = std::clamp<int64_t>(kTargetThreadsPerBlock / threads_per_row, 1, rows);
  plan.threads_per_block = rows_per_block * threads_per_row;
  plan.parts.front().block_count = CeilDiv(rows, rows_per_block);
}

// Several short rows to a warp. Returns false if the rows are too long for that.
bool LaunchShortRows(const Candidate& candidate, int64_t rows, int64_t length, KernelPlan& plan) {
  if (!std::has_single_bit(static_cast<uint64_t>(length))) return false;
  const int output_bits = candidate.NarrowestOutput();
  const int input_bits = candidate.NarrowestInput();
  const int64_t narrow = input_bits == 0 ? output_bits : std::min(input_bits, output_bits);
  const int64_t wide = std::max(input_bits, output_bits);
  int64_t width = std::clamp<int64_t>(kLoadBits / narrow, 1, length);
  if (wide >= 32) width = std::min(width, kMaxLoadBits / wide);
  for (;; width /= 2) {
    if (length > candidate.device().warp_size * width) return false;
    LaunchRows(rows, length / width, plan);
    if (width == 1 || plan.block_count() >= candidate.device().core_count) break;
  }
  plan.parts.front().vector_width = width;
  return true;
}

// For `threads` threads along a dimension of `size`.
int64_t VectorWidth(const Candidate& candidate, int64_t size, int64_t threads) {
  const int bits = candidate.NarrowestInput();
  if (size % 2 != 0 || 2 * threads > size || bits == 0 || bits >= kLoadBits ||
      IsComplex(candidate.graph[candidate.lead].hero->operand->type)) {
    return 1;
  }
  return bits == 32 || 4 * threads > size || size % 4 != 0 ? 2 : 4;
}

}  // namespace

Verdict MatchReduction(const Candidate& candidate, KernelPlan& plan) {
  const Device& device = candidate.device();
  const ReductionDimensions& shape = candidate.graph[candidate.lead].hero->reduction;
  if (Verdict fits = FitsOneBlock(shape, device); !fits) return fits;
  const int64_t warp = device.warp_size;
  const int64_t major = std::max<int64_t>(1, shape.major);
  const int64_t minor = std::max<int64_t>(1, shape.minor);
  KernelPart& part = plan.parts.front();
  if (shape.is_row) {
    const int64_t rows = std::max<int64_t>(1, shape.middle);
    if (LaunchShortRows(candidate, rows, minor, plan)) return Allow();
    const int64_t threads = std::min(kMaxThreadsPerBlock, RoundUp(CeilDiv(minor, kRowElementsPerThread), warp));
    LaunchRows(rows, threads, plan);
    part.vector_width = VectorWidth(candidate, minor, threads);
  } else if (warp % minor == 0) {
    plan.threads_per_block = std::min(kSmallColumnThreads, warp * minor);
    part.block_count = major;
  } else {
    plan.threads_per_block = kMaxThreadsPerBlock;
    part.vector_width = VectorWidth(candidate, minor, warp);
    part.block_count = major * CeilDiv(minor, warp * part.vector_width);
  }
  plan.shared_memory_bytes = candidate.summary.totals.shared_memory_bytes;
  return Allow();
}

}  // namespace hlofuse
