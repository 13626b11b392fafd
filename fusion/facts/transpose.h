// Which transposes go through a tile in shared memory, so that both their reads and their writes coalesce.
#pragma once

#include <optional>

#include "hlofuse/fusion/tiling.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

inline constexpr int64_t kTileSide = 32;  // Hardware: the number of shared memory banks.

std::optional<TransposeDescription> DescribeTiledTranspose(InstructionView instruction);

// The size of the operand's last dimension.
int64_t LastOperandSize(const TransposeDescription& transpose);

// The tile of the packed form, in which a bank holds several elements.
struct PackedTile {
  int64_t elements_per_bank;
  int64_t along_operand;  // Its last dimension.
  int64_t along_unmoved;  // The second-last dimension, if that keeps its place.
  int64_t along_result;   // Its last dimension.
};
PackedTile PackedTileOf(const TransposeDescription& transpose);

}  // namespace hlofuse
