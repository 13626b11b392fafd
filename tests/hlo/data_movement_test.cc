#include "hlofuse/hlo/data_movement.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "gtest/gtest.h"

#include "hlofuse/hlo/module.h"

namespace hlofuse {
namespace {

// The memory offset of each element, in row-major order.
std::vector<int64_t> Offsets(const Shape& shape) {
  std::vector<int64_t> offsets;
  for (int64_t element = 0; element < shape.element_count; ++element) {
    std::vector<int64_t> index(shape.rank());
    int64_t rest = element;
    for (size_t d = shape.rank(); d-- > 0; rest /= shape.dimensions[d]) index[d] = rest % shape.dimensions[d];
    int64_t offset = 0;
    for (size_t at = shape.rank(); at-- > 0;)
      offset = offset * shape.dimensions[shape.dimension_at(at)] + index[shape.dimension_at(at)];
    offsets.push_back(offset);
  }
  return offsets;
}

TEST(DataMovement, AReshapeIsABitcastExactlyWhenNoElementMoves) {
  Module module;
  std::vector<const Shape*> shapes;
  for (const std::vector<int64_t>& sizes :
       {std::vector<int64_t>{12}, {3, 4}, {4, 3}, {2, 6}, {1, 12}, {2, 2, 3}, {3, 1, 4}, {2, 3, 1, 2}}) {
    std::vector<int64_t> order(sizes.size());
    std::iota(order.begin(), order.end(), 0);
    do {
      shapes.push_back(module.ArrayShape({ElementType::kF32, sizes, order}).value());
    } while (std::ranges::next_permutation(order).found);
  }
  for (const Shape* from : shapes) {
    for (const Shape* to : shapes)
      EXPECT_EQ(ReshapeIsBitcast(*from, *to), Offsets(*from) == Offsets(*to)) << from->text << to->text;
  }
}

}  // namespace
}  // namespace hlofuse
