#include "matmul_emitter.h"

#include <algorithm>
#include <optional>

namespace sample {
namespace {

using hlofuse::InstructionView;
using hlofuse::Opcode;

// A block computes a square tile of the result, from strips of both operands that it keeps in shared memory.
constexpr int64_t kTileSize = 64;
constexpr int64_t kStripDepth = 16;
constexpr int64_t kThreadsPerBlock = 256;

bool IsMatmul(InstructionView op) { return op->opcode() == Opcode::kDot; }

int64_t TilesAlong(int64_t size) { return (size + kTileSize - 1) / kTileSize; }

std::optional<double> MatmulFlops(InstructionView op) {
  if (!IsMatmul(op)) return std::nullopt;
  return 2.0 * static_cast<double>(op->shape().element_count * op.operand_shape(0).size_of(1));
}

std::optional<hlofuse::LaunchShape> MatchMatmulWithEpilogue(const hlofuse::GroupView& group) {
  if (group.roots().size() != 1 || std::ranges::count_if(group.members(), IsMatmul) != 1) return std::nullopt;
  const InstructionView matmul = *std::ranges::find_if(group.members(), IsMatmul);
  const auto is_input = [&](InstructionView value) { return std::ranges::count(group.inputs(), value) > 0; };
  if (!is_input(matmul.operand(0)) || !is_input(matmul.operand(1))) return std::nullopt;

  // Anything but an elementwise op would want other tiles' results, unless it only spreads an input or a constant.
  const auto fits = [&](InstructionView op) {
    if (op == matmul || Category(op->opcode()) == hlofuse::OpCategory::kElementwise) return true;
    while (!is_input(op) && (op->opcode() == Opcode::kBroadcast || op->opcode() == Opcode::kBitcast))
      op = op.operand(0);
    return is_input(op) || op->opcode() == Opcode::kConstant;
  };
  if (!std::ranges::all_of(group.members(), fits)) return std::nullopt;

  return hlofuse::LaunchShape{
      .hero = matmul.ref(),
      .block_count = TilesAlong(matmul->shape().size_of(0)) * TilesAlong(matmul->shape().size_of(1)),
      .threads_per_block = kThreadsPerBlock,
      .shared_memory_bytes = 2 * kTileSize * kStripDepth * int64_t{sizeof(float)}};
}

}  // namespace

hlofuse::Backend BackendWithMatmulEmitter() {
  return {.matchers = {{"matmul", MatchMatmulWithEpilogue}}, .extra_ops = MatmulFlops};
}

}  // namespace sample
