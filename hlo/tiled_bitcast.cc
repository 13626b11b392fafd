#include "hlofuse/hlo/tiled_bitcast.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/tiles.h"

namespace hlofuse {
namespace {

constexpr int kWordBits = 32;                           // Hardware: what the second tile packs rows into.
constexpr int64_t kLargestTileSize = int64_t{1} << 40;  // So that a size in bits cannot overflow.

int64_t RowsOf(const Shape& shape) { return shape.dimensions[shape.dimension_at(1)]; }

int64_t TailAlignment(const Shape& shape) { return std::max(LayoutField(shape.layout_details, "L(").value_or(1), 1); }

std::string TileText(const Tile& tile) { return Concat("(", absl::StrJoin(tile, ","), ")"); }

absl::Status CheckElementType(ElementType type) {
  if (Family(type) == TypeFamily::kOther) return InvalidInput("only arrays can be bitcast, not a ", Name(type));
  if (type == ElementType::kPred) return InvalidInput("pred has no defined bits");
  return absl::OkStatus();
}

absl::Status CheckIsPlainArray(const Shape& shape) {
  if (absl::Status status = CheckElementType(shape.type); !status.ok()) return status;
  if (shape.dynamic_dimensions != 0) return InvalidInput(shape.text, " has a dynamic dimension");
  for (const std::string_view field : {"#(", "*(", "SC(", "P(", "M(", "D("}) {
    if (shape.layout_details.find(field) != std::string_view::npos)
      return InvalidInput("the layout field ", field, "...) of ", shape.text, " has no rule for a bitcast");
  }
  const std::vector<Tile> tiles = ReadTiles(shape.layout_details);
  if (tiles.empty() && shape.layout_details.find("T(") != std::string_view::npos)
    return InvalidInput("the tile sizes of ", shape.text, " are not all positive numbers");
  for (const Tile& tile : tiles) {
    if (std::ranges::count(tile, kMergedDimension) > 0)
      return InvalidInput(shape.text, " has a tile that merges dimensions with *");
    if (std::ranges::any_of(tile, [](int64_t size) { return size > kLargestTileSize; }))
      return InvalidInput(shape.text, " has a tile size over the limit of 2^40");
  }
  return absl::OkStatus();
}

absl::Status CheckHasRows(const Shape& shape) {
  return shape.rank() >= 2 ? absl::OkStatus()
                           : InvalidInput("the rank is ", shape.rank(), ", so there is no second-minor dimension");
}

absl::Status CheckWidthCanChange(ElementType type) {
  if (BitWidth(type) > kWordBits) return InvalidInput(Name(type), " is wider than the 32-bit words that tiles pack");
  if (kWordBits % BitWidth(type) != 0) return InvalidInput(Name(type), " does not divide a 32-bit word");
  return absl::OkStatus();
}

// What one side of a change of width needs, whatever the other is.
absl::Status CheckPacksWords(const Shape& shape, const std::vector<Tile>& tiles) {
  const int bits = BitWidth(shape.type);
  const Tile packing = {kWordBits / bits, 1};
  const bool packs = tiles.size() == 1 ? bits == kWordBits : tiles.size() == 2 && tiles[1] == packing;
  if (!packs && bits == kWordBits) return InvalidInput(shape.text, " has a second tile, which reorders its words");
  if (!packs) return InvalidInput(shape.text, " needs the second tile ", TileText(packing), " to pack rows into words");
  if (tiles[0][0] % packing[0] != 0)
    return InvalidInput("the ", tiles[0][0], " rows of a tile of ", shape.text, " do not fill whole words");
  if (shape.stored_bits != bits) return InvalidInput(shape.text, " needs E(", bits, ") to leave no gaps in a word");
  return absl::OkStatus();
}

absl::Status CheckCanChangeWidth(const Shape& from, const std::vector<Tile>& tiles, ElementType type) {
  for (const ElementType each : {from.type, type}) {
    if (absl::Status status = CheckWidthCanChange(each); !status.ok()) return status;
  }
  if (tiles.empty())
    return InvalidInput("the source is not tiled; without tiles, a change of width scales the most minor dimension");
  if (tiles[0].size() != 2) return InvalidInput("the source's first tile must have two sizes, rows and columns");
  return absl::OkStatus();
}

absl::Status CheckDimensions(const Shape& from, const Shape& to) {
  if (!std::ranges::equal(from.minor_to_major, to.minor_to_major)) return InvalidInput("the dimension orders differ");
  for (size_t d = 0; d < from.rank(); ++d) {
    if (d != from.dimension_at(1)) {
      if (from.dimensions[d] == to.dimensions[d]) continue;
      return InvalidInput("dimension ", d, " changes from ", from.dimensions[d], " to ", to.dimensions[d],
                          ", but only the second-minor one may");
    }
    const int64_t from_bits = RowsOf(from) * BitWidth(from.type);
    const int64_t to_bits = RowsOf(to) * BitWidth(to.type);
    if (from_bits != to_bits)
      return InvalidInput("dimension ", d, " holds ", from_bits, " bits in the source and ", to_bits, " in the target");
  }
  return absl::OkStatus();
}

absl::Status CheckTiles(const Shape& from, const Shape& to) {
  const std::vector<Tile> from_tiles = ReadTiles(from.layout_details);
  const std::vector<Tile> to_tiles = ReadTiles(to.layout_details);
  if (from_tiles.empty() != to_tiles.empty()) {
    return InvalidInput(from_tiles.empty() ? "the target is tiled and the source is not"
                                           : "the source is tiled and the target is not");
  }
  const int from_bits = BitWidth(from.type);
  const int to_bits = BitWidth(to.type);
  if (from_bits == to_bits) {
    return from_tiles == to_tiles && from.stored_bits == to.stored_bits
               ? absl::OkStatus()
               : InvalidInput("at equal widths, the tiles and the element size must be the same");
  }
  if (absl::Status status = CheckCanChangeWidth(from, from_tiles, to.type); !status.ok()) return status;
  if (to_tiles[0].size() != 2) return InvalidInput("the target's first tile must have two sizes, rows and columns");
  if (from_tiles[0][0] * from_bits != to_tiles[0][0] * to_bits) {
    return InvalidInput("a tile's column holds ", from_tiles[0][0] * from_bits, " bits in the source and ",
                        to_tiles[0][0] * to_bits, " in the target");
  }
  if (from_tiles[0][1] != to_tiles[0][1])
    return InvalidInput("a tile has ", from_tiles[0][1], " columns in the source and ", to_tiles[0][1],
                        " in the target");
  if (absl::Status status = CheckPacksWords(from, from_tiles); !status.ok()) return status;
  return CheckPacksWords(to, to_tiles);
}

// The source has passed CheckPacksWords.
std::string ScaledLayoutDetails(const Shape& from, const Tile& tile, int to_bits) {
  const int from_bits = BitWidth(from.type);
  std::string details = "T" + TileText({tile[0] * from_bits / to_bits, tile[1]});
  if (to_bits < kWordBits) details += TileText({kWordBits / to_bits, 1});
  const int64_t alignment = TailAlignment(from) == 1 ? 1 : TailAlignment(from) * from_bits / to_bits;
  if (alignment > 1) details += Concat("L(", alignment, ")");
  if (to_bits < 8) details += Concat("E(", to_bits, ")");
  if (from.memory_space != 0) details += Concat("S(", from.memory_space, ")");
  return details;
}

}  // namespace

absl::Status VerifyTiledBitcast(const Shape& from, const Shape& to) {
  for (const Shape* each : {&from, &to}) {
    if (absl::Status status = CheckIsPlainArray(*each); !status.ok()) return status;
  }
  if (to.memory_space != 0 && to.memory_space != from.memory_space)
    return InvalidInput("the memory space changes from ", from.memory_space, " to ", to.memory_space);
  if (from.rank() != to.rank()) return InvalidInput("the rank changes from ", from.rank(), " to ", to.rank());
  if (absl::Status status = CheckHasRows(from); !status.ok()) return status;
  if (absl::Status status = CheckDimensions(from, to); !status.ok()) return status;
  if (absl::Status status = CheckTiles(from, to); !status.ok()) return status;
  if (from.padded_byte_size != to.padded_byte_size) {
    return InvalidInput("the tail alignment pads the source to ", from.padded_byte_size, " bytes and the target to ",
                        to.padded_byte_size);
  }
  return absl::OkStatus();
}

absl::StatusOr<const Shape*> InferTiledBitcast(const Shape& from, ElementType type, Module& module) {
  if (absl::Status status = CheckIsPlainArray(from); !status.ok()) return status;
  if (absl::Status status = CheckElementType(type); !status.ok()) return status;
  if (absl::Status status = CheckHasRows(from); !status.ok()) return status;
  std::vector<int64_t> dimensions(from.dimensions.begin(), from.dimensions.end());
  std::string details(from.layout_details);
  if (BitWidth(type) != BitWidth(from.type)) {
    const std::vector<Tile> tiles = ReadTiles(from.layout_details);
    if (absl::Status status = CheckCanChangeWidth(from, tiles, type); !status.ok()) return status;
    const int64_t column_bits = RowsOf(from) * BitWidth(from.type);
    if (column_bits % BitWidth(type) != 0)
      return InvalidInput("the ", column_bits, " bits of a column do not fill whole ", Name(type), " elements");
    if (absl::Status status = CheckPacksWords(from, tiles); !status.ok()) return status;
    dimensions[from.dimension_at(1)] = column_bits / BitWidth(type);
    details = ScaledLayoutDetails(from, tiles[0], BitWidth(type));
  }
  absl::StatusOr<const Shape*> to = module.ArrayShape({type, dimensions, from.minor_to_major, 0, details});
  if (!to.ok()) return to;
  if (absl::Status status = VerifyTiledBitcast(from, **to); !status.ok()) return status;
  return to;
}

}  // namespace hlofuse
