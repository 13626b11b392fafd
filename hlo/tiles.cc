#include "hlofuse/hlo/tiles.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {
namespace {

// A physical shape, `P(...)`, holds a layout of its own.
std::string_view OwnFields(std::string_view details) { return details.substr(0, details.find("P(")); }

int64_t SaturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<int64_t>::max() : product;
}

int64_t SaturatingRoundUp(int64_t size, int64_t multiple) {
  return SaturatingProduct(size / multiple + (size % multiple != 0 ? 1 : 0), multiple);
}

}  // namespace

std::vector<Tile> ReadTiles(std::string_view layout_details) {
  const size_t at = OwnFields(layout_details).find("T(");
  if (at == std::string_view::npos) return {};
  Scanner scanner(layout_details, at + 1);
  std::vector<Tile> tiles;
  bool valid = true;
  while (scanner.Consume('(')) {
    Tile& tile = tiles.emplace_back();
    scanner.ListUntil(')', [&] {
      const bool merged = scanner.Consume('*');
      tile.push_back(merged ? kMergedDimension : scanner.Integer());
      valid &= merged || tile.back() > 0;
    });
  }
  return valid && !scanner.failed() ? tiles : std::vector<Tile>();
}

std::optional<int32_t> LayoutField(std::string_view layout_details, std::string_view opening) {
  const std::string_view fields = OwnFields(layout_details);
  const size_t at = fields.find(opening);
  if (at == std::string_view::npos) return std::nullopt;
  int32_t value = 0;
  std::from_chars(fields.data() + at + opening.size(), fields.data() + fields.size(), value);
  return value;
}

int64_t PaddedElementCount(const Shape& shape) {
  if (shape.layout_details.empty() || shape.element_count == 0) return shape.element_count;
  const std::vector<Tile> tiles = ReadTiles(shape.layout_details);
  const Tile tile = tiles.empty() ? Tile() : tiles.front();
  int64_t count = 1;
  int64_t merged = 1;
  // From major to minor. A tile of higher rank than the array sees dimensions of size 1.
  for (size_t position = std::max(shape.rank(), tile.size()); position-- > 0;) {
    merged *= position < shape.rank() ? std::max<int64_t>(shape.dimensions[shape.dimension_at(position)], 1) : 1;
    const int64_t tile_size = position < tile.size() ? tile[tile.size() - 1 - position] : 1;
    if (tile_size == kMergedDimension) continue;
    count = SaturatingProduct(count, SaturatingRoundUp(merged, tile_size));
    merged = 1;
  }
  return SaturatingRoundUp(SaturatingProduct(count, merged),
                           std::max(LayoutField(shape.layout_details, "L(").value_or(1), 1));
}

}  // namespace hlofuse
