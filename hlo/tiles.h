// The tiles of a layout, such as `T(8,128)(2,1)`, and what they do to an array's size and order.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "hlofuse/hlo/shape.h"

namespace hlofuse {

// A tile's size that is written `*`, which merges its dimension with the next more minor one.
inline constexpr int64_t kMergedDimension = -1;

// Sizes for the most minor dimensions, in major-to-minor order.
using Tile = std::vector<int64_t>;

// Empty if there are none, or if one has a size that is neither positive nor `*`.
std::vector<Tile> ReadTiles(std::string_view layout_details);

// The n of a layout field such as `S(n)`.
std::optional<int32_t> LayoutField(std::string_view layout_details, std::string_view opening);

// The elements that an array takes room for. As in XLA, only the first tile and the tail alignment, `L(n)`, pad.
// Saturates at the largest int64_t.
int64_t PaddedElementCount(const Shape& shape);

}  // namespace hlofuse
