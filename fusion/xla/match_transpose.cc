// The transpose emitter: a block reads a tile into shared memory along one dimension, and writes it along another.
#include <algorithm>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/facts/transpose.h"
#include "hlofuse/fusion/xla/match.h"

namespace hlofuse {
namespace {

constexpr int64_t kThreadsPerTile = 128;  // XLA parity.

// The tile is `along_operand` long in the dimension that is `offset` from the operand's last, `along_result` long in
// the one that is `offset` from the result's last, and `along_unmoved` long in the result's other one of its last two.
int64_t CountTiles(const TransposeDescription& transpose, size_t offset, int64_t along_operand, int64_t along_result,
                   int64_t along_unmoved) {
  const size_t rank = transpose.permutation.size();
  int64_t tiles = 1;
  for (size_t d = 0; d < rank; ++d) {
    const int64_t side = d == rank - 1 - offset                                               ? along_result
                         : static_cast<size_t>(transpose.permutation[d]) == rank - 1 - offset ? along_operand
                         : d + 2 >= rank                                                      ? along_unmoved
                                                                                              : 1;
    tiles *= CeilDiv(transpose.result_sizes[d], std::max<int64_t>(1, side));
  }
  return std::max<int64_t>(1, tiles);
}

// Narrow elements move a word at a time, if there are still enough blocks to fill the device.
int64_t VectorWidth(const TransposeDescription& transpose, const Device& device) {
  const int64_t blocks = CountTiles(transpose, 0, kTileSide, kTileSide, 1);
  for (int64_t width = 4 / CeilDiv(transpose.element_bits, 8); width > 1; width /= 2) {
    if (transpose.result_sizes.back() % width == 0 && LastOperandSize(transpose) % width == 0 &&
        width * width * transpose.shared_memory_bytes <= device.shared_memory_per_block_bytes &&
        blocks * kThreadsPerTile >= width * width * device.core_count * device.threads_per_core) {
      return width;
    }
  }
  return 1;
}

}  // namespace

Verdict MatchTranspose(const Candidate& candidate, KernelPlan& plan) {
  const TransposeDescription& transpose = candidate.graph[candidate.lead].hero->transpose;
  KernelPart& part = plan.parts.front();
  switch (transpose.form) {
    case TransposeDescription::Form::kPacked: {
      const PackedTile tile = PackedTileOf(transpose);
      part.vector_width = tile.elements_per_bank;
      part.block_count = CountTiles(transpose, 0, tile.along_operand, tile.along_result, tile.along_unmoved);
      break;
    }
    case TransposeDescription::Form::kLastDimensionStays:
      part.vector_width = transpose.result_sizes.back();
      part.block_count = CountTiles(transpose, 1, kTileSide, kTileSide, part.vector_width);
      break;
    case TransposeDescription::Form::kLastDimensionMoves:
      part.vector_width = VectorWidth(transpose, candidate.device());
      part.block_count = CountTiles(transpose, 0, kTileSide * part.vector_width, kTileSide * part.vector_width, 1);
      break;
  }
  plan.threads_per_block = kThreadsPerTile;
  plan.shared_memory_bytes = candidate.summary.totals.shared_memory_bytes;
  return Allow();
}

}  // namespace hlofuse
