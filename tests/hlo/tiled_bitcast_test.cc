#include "hlofuse/hlo/tiled_bitcast.h"

#include <cstdint>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

#include "hlofuse/hlo/parser.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/tiles.h"

namespace hlofuse {
namespace {

using ArrayIndex = std::vector<int64_t>;

// Where an element is stored, in elements, by the definition of a tiled layout.
int64_t StoredOffset(const Shape& shape, const std::vector<Tile>& tiles, const ArrayIndex& index) {
  std::vector<std::pair<int64_t, int64_t>> axes;  // Each an index and a size, from major to minor.
  for (size_t at = shape.rank(); at-- > 0;)
    axes.emplace_back(index[shape.dimension_at(at)], shape.dimensions[shape.dimension_at(at)]);
  for (const Tile& tile : tiles) {
    const size_t first = axes.size() - tile.size();
    for (size_t i = 0; i < tile.size(); ++i) {
      const auto [position, size] = axes[first + i];
      axes[first + i] = {position / tile[i], (size + tile[i] - 1) / tile[i]};
      axes.emplace_back(position % tile[i], tile[i]);
    }
  }
  int64_t offset = 0;
  for (const auto& [position, size] : axes) offset = offset * size + position;
  return offset;
}

// The elements of `narrow` that are not the promised piece of an element of `wide`.
int64_t CountMisplaced(const Shape& wide, const Shape& narrow) {
  const int64_t pieces = BitWidth(wide.type) / BitWidth(narrow.type);
  const size_t rows = narrow.dimension_at(1);
  const std::vector<Tile> wide_tiles = ReadTiles(wide.layout_details);
  const std::vector<Tile> narrow_tiles = ReadTiles(narrow.layout_details);
  int64_t misplaced = 0;
  for (int64_t element = 0; element < narrow.element_count; ++element) {
    ArrayIndex index;
    int64_t rest = element;
    for (const int64_t size : narrow.dimensions) index.push_back(std::exchange(rest, rest / size) % size);
    const int64_t bit = StoredOffset(narrow, narrow_tiles, index) * narrow.stored_bits;
    const int64_t piece = std::exchange(index[rows], index[rows] / pieces) % pieces;
    const int64_t promised = StoredOffset(wide, wide_tiles, index) * wide.stored_bits + piece * BitWidth(narrow.type);
    misplaced += bit == promised && bit < 8 * narrow.padded_byte_size ? 0 : 1;
  }
  return misplaced;
}

class TiledBitcast : public testing::Test {
 protected:
  const Shape& Read(const std::string& text) { return *ParseShape(text, module_).value(); }

  // The target is a type to infer a shape for, or a shape to verify.
  absl::StatusOr<const Shape*> Cast(const std::string& from, const std::string& to) {
    if (const auto type = ElementTypeNamed(to)) return InferTiledBitcast(Read(from), *type, module_);
    const absl::Status status = VerifyTiledBitcast(Read(from), Read(to));
    return status.ok() ? absl::StatusOr<const Shape*>(&Read(to)) : status;
  }

  static int64_t Misplaced(const Shape& a, const Shape& b) {
    return BitWidth(a.type) > BitWidth(b.type) ? CountMisplaced(a, b) : CountMisplaced(b, a);
  }

  Module module_;
};

TEST_F(TiledBitcast, TheReferenceFindsKnownOffsets) {
  const std::tuple<const char*, ArrayIndex, int64_t> cases[] = {{"f32[3,5]{1,0:T(2,2)}", {2, 3}, 17},
                                                                {"bf16[16,256]{1,0:T(8,128)(2,1)}", {3, 5}, 267},
                                                                {"bf16[16,256]{1,0:T(8,128)(2,1)}", {9, 130}, 3077},
                                                                {"f32[8,256]{1,0:T(4,128)}", {4, 130}, 1538}};
  for (const auto& [text, index, offset] : cases)
    EXPECT_EQ(StoredOffset(Read(text), ReadTiles(Read(text).layout_details), index), offset) << text;
}

TEST_F(TiledBitcast, SizesCountPaddingAndPacking) {
  const std::pair<const char*, int64_t> cases[] = {{"f32[3,5]{1,0:T(2,2)}", 96},
                                                   {"f32[3,5]{0,1:T(2,4)}", 96},
                                                   {"f32[]{:T(256)}", 1024},
                                                   {"f32[2,3,5]{2,1,0:T(*,4,8)}", 256},
                                                   {"f32[5]{0:L(8)}", 32},
                                                   {"f32[0,5]{1,0:T(8,128)}", 0},
                                                   {"s4[7]", 7},
                                                   {"s4[7]{0:E(4)}", 4},
                                                   {"(f32[3]{0:T(8)}, s8[1])", 33}};
  for (const auto& [text, bytes] : cases) EXPECT_EQ(Read(text).padded_byte_size, bytes) << text;
}

TEST_F(TiledBitcast, ScalesTheRowsAndTheTile) {
  const std::tuple<const char*, std::string, int64_t> cases[] = {
      {"f32[8,128]{1,0:T(8,128)}", "s16[16,128]{1,0:T(16,128)(2,1)}", 4096},
      {"bf16[16,256]{1,0:T(8,128)(2,1)}", "s32[8,256]{1,0:T(4,128)}", 8192},
      {"f32[2,8,256]{2,1,0:T(8,128)}", "s8[2,32,256]{2,1,0:T(32,128)(4,1)}", 16384},
      {"s8[32,256]{1,0:T(32,128)(4,1)}", "bf16[16,256]{1,0:T(16,128)(2,1)}", 8192},
      {"s32[8,128]{1,0:T(8,128)}", "s4[64,128]{1,0:T(64,128)(8,1)E(4)}", 4096},
      {"f32[3,200]{1,0:T(4,128)}", "bf16[6,200]{1,0:T(8,128)(2,1)}", 4096},
      {"f32[128,8]{0,1:T(8,128)S(1)}", "s16[128,16]{0,1:T(16,128)(2,1)S(1)}", 4096},
      {"f32[8,128]{1,0:T(8,128)}", "s32[8,128]{1,0:T(8,128)}", 4096}};
  for (const auto& [from, to, bytes] : cases) {
    const Shape& inferred = *Cast(from, to.substr(0, to.find('['))).value();
    EXPECT_EQ(inferred.text, to);
    EXPECT_EQ(inferred.padded_byte_size, bytes) << to;
    EXPECT_EQ(Misplaced(Read(from), inferred), 0) << to;
  }
}

TEST_F(TiledBitcast, EachRefusalHasItsReason) {
  const char* words = "f32[8,128]{1,0:T(8,128)}";
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"bf16[3,128]{1,0:T(8,128)(2,1)}", "f32", "the 48 bits of a column do not fill whole f32 elements"},
      {"f32[1024]{0:T(1024)}", "bf16", "the rank is 1"},
      {words, "bf16[8,256]", "dimension 0 holds 256 bits in the source and 128 in the target"},
      {"f32[8,256]{1,0:T(8,128)}", "bf16[16,256]{1,0:T(8,128)(2,1)}", "a tile's column holds 256 bits in the source"},
      {words, "s32[8,128]{1,0:T(8,128)S(1)}", "the memory space changes"},
      {words, "s16[8,128,2]", "the rank changes"},
      {words, "s16[16,64]", "dimension 1 changes"},
      {words, "s16[16,128]{0,1}", "the dimension orders differ"},
      {words, "s16[16,128]", "the source is tiled and the target is not"},
      {"f32[8,128]", "s16[16,128]{1,0:T(16,128)(2,1)}", "the target is tiled and the source is not"},
      {"f32[8,128]", "s16", "the source is not tiled"},
      {words, "s32[8,128]{1,0:T(4,128)}", "at equal widths"},
      {words, "s16[16,128]{1,0:T(16,64)(2,1)}", "128 columns in the source and 64"},
      {words, "s16[16,128]{1,0:T(16,128)}", "needs the second tile (2,1)"},
      {words, "s16[16,128]{1,0:T(128)}", "the target's first tile must have two sizes"},
      {words, "s4[64,128]{1,0:T(64,128)(8,1)}", "needs E(4)"},
      {words, "s16[16,128]{1,0:T(16,128)(2,1)L(4096)}", "the tail alignment pads"},
      {"f32[8,128]{1,0:T(128)}", "s16", "the source's first tile must have two sizes"},
      {"f32[8,128]{1,0:T(8,128)(2,1)}", "s16", "reorders its words"},
      {"s8[8,128]{1,0:T(2,128)(4,1)}", "s16", "do not fill whole words"},
      {"f64[8,128]{1,0:T(8,128)}", "f32", "wider than the 32-bit words"},
      {words, "pred", "pred has no defined bits"},
      {"(f32[8,128])", "s16", "only arrays"},
      {"f32[<=8,128]{1,0:T(8,128)}", "s16", "a dynamic dimension"},
      {"f32[2,8,128]{2,1,0:T(*,8,128)}", "s16", "merges dimensions"},
      {"f32[8,128]{1,0:T(0,128)}", "s16", "not all positive"},
      {"f32[8,128]{1,0:T(9000000000000000000,128)}", "s16", "over the limit"},
      {"f32[8,128]{1,0:T(8,128)M(8)}", "s16", "has no rule"}};
  for (const auto& [from, to, reason] : cases)
    EXPECT_THAT(std::string(Cast(from, to).status().message()), testing::HasSubstr(reason)) << from << " to " << to;
}

TEST_F(TiledBitcast, RefusedPairsOfEqualSizeWouldMisplaceElements) {
  for (const char* each : {"bf16[16,256]{1,0:T(8,128)(2,1)}", "bf16[16,256]{1,0:T(16,128)}"})
    EXPECT_GT(Misplaced(Read("f32[8,256]{1,0:T(8,128)}"), Read(each)), 0) << each;
}

TEST_F(TiledBitcast, BitsLandWherePromisedBetweenAnyTwoWidths) {
  const char* types[] = {"f32", "bf16", "u8", "s4", "u2"};
  const char* orders[] = {"2,1,0", "1,2,0", "0,1,2", "2,0,1"};
  std::mt19937 random(1);
  const auto up_to = [&](unsigned most) { return 1 + random() % most; };
  for (int trial = 0; trial < 20; ++trial) {
    const std::string words = Concat("u32[", up_to(5), ",", up_to(5), ",", up_to(5), "]{", orders[trial % 4], ":T(",
                                     up_to(4), ",", up_to(4), ")}");
    for (const char* from_type : types) {
      const Shape& from = *Cast(words, from_type).value();
      for (const char* to_type : types) {
        const Shape& to = *Cast(std::string(from.text), to_type).value();
        ASSERT_EQ(Misplaced(from, to), 0) << from.text << " to " << to.text;
        ASSERT_EQ(Cast(std::string(to.text), from_type).value(), &from);
      }
    }
  }
}

}  // namespace
}  // namespace hlofuse
