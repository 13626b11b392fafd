#include "hlofuse/fusion/facts/reduction.h"

#include <bit>

namespace hlofuse {
namespace {

// XLA parity.
constexpr int64_t kMaxReducedBatch = 8;
constexpr int64_t kColumnElementsPerThread = 128;
constexpr int64_t kRowSharedElements = 32;           // One for each warp.
constexpr int64_t kColumnSharedElements = 32 * 129;  // A padded tile, four elements wide for each thread.

// `positions` has a bit for each place in memory order, the most minor first.
bool AreAdjacent(uint64_t positions) {
  if (positions == 0) return true;
  positions >>= std::countr_zero(positions);
  return (positions & (positions + 1)) == 0;
}

// The products of the sizes that are more major than `positions`, in it, and more minor.
ReductionDimensions SplitAround(const Shape& shape, uint64_t positions) {
  ReductionDimensions split;
  for (size_t at = 0; at < shape.rank(); ++at) {
    const bool inside = (positions >> at & 1) != 0;
    int64_t& product = inside ? split.middle : positions >> at == 0 ? split.major : split.minor;
    product *= shape.dimensions[shape.dimension_at(at)];
  }
  return split;
}

}  // namespace

std::optional<ReductionDimensions> NormalizeReduction(const Instruction& reduce, const Shape& input) {
  const DimensionSet reduced_dimensions(reduce.dimensions());
  uint64_t reduced = 0;
  uint64_t kept = 0;
  for (size_t at = 0; at < input.rank(); ++at) {
    (reduced_dimensions.contains(input.dimension_at(at)) ? reduced : kept) |= uint64_t{1} << at;
  }
  if (kept == 0) return ReductionDimensions{true, 1, 1, input.element_count};
  if (AreAdjacent(kept)) {
    const auto [is_row, major, middle, minor] = SplitAround(input, kept);
    if (middle == 1) return ReductionDimensions{true, 1, 1, major * minor};
    if (minor == 1) return ReductionDimensions{false, 1, major, middle};
    return ReductionDimensions{true, major, middle, minor};
  }
  if (!AreAdjacent(reduced)) return std::nullopt;
  const auto [is_row, major, middle, minor] = SplitAround(input, reduced);
  if (minor == 1) return ReductionDimensions{true, 1, major, middle};
  return ReductionDimensions{false, major, middle, minor};
}

Verdict SuitsWarps(const ReductionDimensions& dimensions, const Device& device) {
  const int64_t warp = device.warp_size;
  const int64_t reduced = dimensions.reduced();
  if (dimensions.is_row) {
    const bool fills_warps = reduced >= warp || (reduced > 0 && warp % reduced == 0);
    return fills_warps ? Allow() : Refuse(Reason::kReductionTooSmall, reduced, dimensions.middle);
  }
  const int64_t kept = dimensions.minor;
  const bool small = reduced < warp || (reduced < 2 * warp && kept < warp) || (reduced < 4 * warp && kept < 8) ||
                     (reduced < 8 * warp && kept < 3);
  return small ? Refuse(Reason::kReductionTooSmall, reduced, kept) : Allow();
}

int64_t LongestReduction(bool is_row, const Device& device) {
  return is_row ? kMaxThreadsPerBlock * kRowElementsPerThread : device.warp_size * kColumnElementsPerThread;
}

Verdict FitsOneBlock(const ReductionDimensions& dimensions, const Device& device) {
  const int64_t longest = LongestReduction(dimensions.is_row, device);
  if (dimensions.reduced() > longest) return Refuse(Reason::kNotRaceFree, dimensions.reduced(), longest);
  if (dimensions.is_row && dimensions.major > kMaxReducedBatch) {
    return Refuse(Reason::kNotRaceFree, dimensions.major, kMaxReducedBatch);
  }
  return Allow();
}

int64_t ReductionSharedMemoryBytes(InstructionView reduce, const ReductionDimensions& dimensions) {
  int64_t element_bytes = 0;
  for (size_t i = 0; i < reduce->operands().size() / 2; ++i) element_bytes += ByteWidth(reduce.operand_shape(i).type);
  return element_bytes * (dimensions.is_row ? kRowSharedElements : kColumnSharedElements);
}

}  // namespace hlofuse
