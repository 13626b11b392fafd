#include "hlofuse/fusion/native/links.h"

#include <algorithm>

#include "hlofuse/fusion/facts/operand_access.h"

namespace hlofuse::native {
namespace {

// A thread that loops over a longer run of memory leaves its neighbours too far away to share cache lines.
constexpr float kLongestSharedRun = 32;

// Walks the dimensions that are longer than 1, the most major first.
class LongDimensions {
 public:
  explicit LongDimensions(const Shape& shape) : shape_(shape), left_(shape.rank()) {}

  std::optional<size_t> Next() {
    while (left_ > 0) {
      if (const size_t dimension = shape_.dimension_at(--left_); shape_.dimensions[dimension] != 1) return dimension;
    }
    return std::nullopt;
  }

 private:
  const Shape& shape_;
  size_t left_;
};

// A gather of short rows, or a slice of a few columns, jumps after every few elements. This is the mean distance.
uint8_t StrideOfShortRuns(const Instruction& user, size_t position, const Shape& operand) {
  constexpr int64_t kShortRun = 8;
  const Shape& result = user.shape();
  int64_t run = kShortRun;
  int64_t jump = kWidestStride;
  if (user.opcode() == Opcode::kGather && position == 0) {
    run = result.element_count / result.dimensions.front();
  } else if (user.opcode() == Opcode::kSlice) {
    const size_t minor = MostMinorLongDimension(operand);
    run = result.dimensions[minor];
    jump = std::min(jump, operand.dimensions[minor]);
  }
  return run < kShortRun && jump >= kShortRun * run ? static_cast<uint8_t>(jump / run) : 0;
}

}  // namespace

Link DescribeLink(const Instruction& user, size_t position, const Shape& operand) {
  const Shape& result = user.shape().first_array();
  const Opcode opcode = user.opcode();
  const int64_t size = std::max<int64_t>(1, result.element_count);
  Link link{.reads = static_cast<float>(ElementsRead(user, position, operand) / ResultElements(user))};
  const bool same_size = operand.element_count == result.element_count;
  if (operand.element_count == 0 || result.element_count == 0) return link;
  if (opcode == Opcode::kBitcast ||
      (opcode == Opcode::kReshape && operand.has_default_layout && result.has_default_layout)) {
    link.in_step = same_size;
    link.partitions = std::min(size, operand.element_count);
    return link;
  }

  const bool are_long = operand.element_count > 1 && result.element_count > 1;
  for (LongDimensions to(result), from(operand); are_long;) {
    const std::optional<size_t> own = to.Next();
    const std::optional<DimensionSource> source = own ? SourceOf(user, position, operand, *own) : std::nullopt;
    if (!source || source->shift != 0 || source->dimension != from.Next() ||
        operand.dimensions[source->dimension] != result.dimensions[*own]) {
      break;
    }
    link.partitions *= result.dimensions[*own];
  }
  link.in_step = same_size && link.partitions == size && opcode != Opcode::kReduce && opcode != Opcode::kReduceWindow &&
                 opcode != Opcode::kScatter && opcode != Opcode::kDot;
  if (!link.in_step && are_long) {
    const std::optional<DimensionSource> minor = SourceOf(user, position, operand, MostMinorLongDimension(result));
    if (minor && minor->dimension != MostMinorLongDimension(operand) &&
        (opcode != Opcode::kReduce || link.reads > kLongestSharedRun)) {
      link.stride = static_cast<uint8_t>(std::min(kWidestStride, MemoryStride(operand, minor->dimension)));
    } else {
      link.stride = StrideOfShortRuns(user, position, operand);
      link.is_shared_by_lanes =
          opcode == Opcode::kDot && !minor && result.dimensions[MostMinorLongDimension(result)] % 4 == 0;
    }
  }
  return link;
}

bool PermutesResults(const Instruction& reduce, const Shape& operand) {
  const DimensionSet reduced(reduce.dimensions());
  LongDimensions from(operand);
  for (LongDimensions to(reduce.shape().first_array()); const std::optional<size_t> own = to.Next();) {
    std::optional<size_t> kept = from.Next();
    while (kept && reduced.contains(*kept)) kept = from.Next();
    if (kept != SourceOf(reduce, 0, operand, *own)->dimension) return true;
  }
  return false;
}

}  // namespace hlofuse::native
