// Stencils as JAX writes them: slices and concatenates extend an array by its edges, and windows of that are summed.

#include <random>
#include <vector>

#include "hlofuse/hlo/builder.h"
#include "hlofuse/hlo/dimension_set.h"
#include "tests/support/random_module.h"

namespace hlofuse {
namespace {

// Function arguments are evaluated in no fixed order, so each random draw has a statement of its own.
class StencilGenerator {
 public:
  explicit StencilGenerator(uint32_t seed) : random_(seed), b_("stencils") {
    const DimensionList choices[] = {{64, 64},  {64, 64},     {48, 100},   {37, 61},
                                     {130, 32}, {12, 16, 24}, {1, 40, 72}, {3000}};
    sizes_ = choices[Below(std::size(choices))];
    type_ = Below(4) == 0 ? ElementType::kS16 : ElementType::kS32;
    wraps_ = Below(2) == 0;
  }

  Module Generate(size_t steps) && {
    std::vector<InstructionId> results;
    InstructionId x = b_.Parameter(b_.Array(type_, sizes_));
    for (; steps > 0; --steps) {
      x = Step(x);
      if (steps == 1 || Below(6) == 0) results.push_back(x);
    }
    return std::move(b_).Build(b_.Tuple(results)).value();
  }

 private:
  size_t Below(size_t bound) { return random_() % bound; }

  // Worth keeping on chip. It is never constant, so that a wrong neighbour shows.
  InstructionId Costly(InstructionId x) {
    const InstructionId square = b_.Elementwise(Opcode::kMultiply, {x, x});
    const InstructionId rest = b_.Elementwise(Opcode::kRemainder, {b_.Elementwise(Opcode::kNot, {square}), x});
    return b_.Elementwise(Opcode::kAdd, {rest, x});
  }

  std::vector<SliceRange> Whole(InstructionId x) {
    std::vector<SliceRange> ranges;
    for (const int64_t size : b_.ShapeOf(x).dimensions) ranges.push_back({0, size, 1});
    return ranges;
  }

  InstructionId Edge(InstructionId x, size_t axis, int64_t start, int64_t width) {
    std::vector<SliceRange> ranges = Whole(x);
    ranges[axis] = {start, start + width, 1};
    const InstructionId edge = b_.Slice(x, ranges);
    return Below(4) == 0 ? Costly(edge) : edge;
  }

  InstructionId Extend(InstructionId x, size_t axis, int64_t width) {
    const int64_t last = sizes_[axis] - width;
    const size_t kind = wraps_ ? 0 : Below(4);
    if (kind == 3) {
      std::vector<Padding> padding(sizes_.size(), {0, 0, 0});
      padding[axis] = {width, width, 0};
      return b_.Pad(x, b_.Constant(b_.Array(type_, {}), "0"), padding);
    }
    const int64_t inset = kind == 2 ? 1 : 0;  // A mirror leaves out the edge itself.
    const InstructionId low = Edge(x, axis, inset, width);
    const InstructionId high = Edge(x, axis, last - inset, width);
    return b_.Concatenate({kind == 0 ? high : low, x, kind == 0 ? low : high}, static_cast<int64_t>(axis));
  }

  InstructionId Step(InstructionId x) {
    if (Below(4) != 0) x = Costly(x);
    DimensionList widths(sizes_.size(), 0);
    InstructionId extended = x;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      if (sizes_[axis] == 1) continue;
      widths[axis] = Below(4) == 0 ? 2 : 1;
      extended = Extend(extended, axis, widths[axis]);
      if (Below(8) == 0) extended = Costly(extended);
    }
    for (size_t points = 2 + Below(3); points > 0; --points) {
      std::vector<SliceRange> window;
      for (size_t axis = 0; axis < sizes_.size(); ++axis) {
        const auto start = static_cast<int64_t>(Below(static_cast<size_t>(2 * widths[axis] + 1)));
        window.push_back({start, start + sizes_[axis], 1});
      }
      x = b_.Elementwise(Opcode::kSubtract, {b_.Slice(extended, window), x});
    }
    return x;
  }

  std::mt19937 random_;
  Builder b_;
  DimensionList sizes_;
  ElementType type_;
  bool wraps_;
};

}  // namespace

Module RandomStencils(uint32_t seed, size_t steps) { return StencilGenerator(seed).Generate(steps); }

}  // namespace hlofuse
