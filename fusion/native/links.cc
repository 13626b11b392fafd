#include "hlofuse/fusion/native/links.h"

#include <algorithm>

#include "hlofuse/fusion/facts/dot.h"

namespace hlofuse::native {
namespace {

// A thread that loops over a longer run of memory leaves its neighbours too far away to share cache lines.
constexpr float kLongestSharedRun = 32;

// The sizes that are more minor than the dimension, in a row-major array.
int64_t RowMajorStride(const Shape& shape, size_t dimension) {
  int64_t stride = 1;
  for (const int64_t size : shape.dimensions.subspan(dimension + 1)) stride *= size;
  return stride;
}

// A dimension survives a bitcast or a reshape if one with the same size and stride is on the other side.
std::optional<DimensionSource> Surviving(const Instruction& user, const Shape& operand, size_t dimension) {
  const auto stride = user.opcode() == Opcode::kBitcast ? MemoryStride : RowMajorStride;
  for (size_t d = 0; d < operand.rank() && operand.element_count == user.shape().element_count; ++d) {
    if (operand.dimensions[d] == user.shape().dimensions[dimension] &&
        stride(operand, d) == stride(user.shape(), dimension)) {
      return DimensionSource{d};
    }
  }
  return std::nullopt;
}

float ReadsPerElement(const Instruction& user, size_t position, const Shape& operand) {
  const auto results = static_cast<float>(std::max<int64_t>(1, user.shape().first_array().element_count));
  const float share = static_cast<float>(operand.element_count) / results;
  switch (user.opcode()) {
    case Opcode::kBitcast:
    case Opcode::kBitcastConvert:
    case Opcode::kReduce:
      return std::max(1.0F, share);
    case Opcode::kConcatenate:
      return share;
    case Opcode::kDot:
      return static_cast<float>(ContractedSize(user, position, operand));
    case Opcode::kDynamicUpdateSlice:
      return position == 1 ? share : 1;
    case Opcode::kPad:
      return position == 0 ? std::min(1.0F, share) : 1;
    case Opcode::kReduceWindow:
      return position < user.operands().size() / 2 ? WindowElements(user) : 1;
    default:
      return 1;
  }
}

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

// The shape has several elements.
size_t MostMinorLongDimension(const Shape& shape) {
  size_t at = 0;
  while (shape.dimensions[shape.dimension_at(at)] == 1) ++at;
  return shape.dimension_at(at);
}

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

int64_t MemoryStride(const Shape& shape, size_t dimension) {
  int64_t stride = 1;
  for (size_t at = 0; shape.dimension_at(at) != dimension; ++at) stride *= shape.dimensions[shape.dimension_at(at)];
  return stride;
}

DimensionList MajorToMinor(const Shape& shape) {
  DimensionList order;
  for (const int64_t each : shape.minor_to_major | std::views::reverse) {
    if (shape.size_of(each) != 1) order.push_back(each);
  }
  return order;
}

std::optional<DimensionSource> SourceOf(const Instruction& user, size_t position, const Shape& operand, size_t d) {
  const auto same_if = [&](bool holds, int64_t shift = 0) {
    return holds ? std::optional<DimensionSource>({d, shift}) : std::nullopt;
  };
  if (operand.rank() == 0) return std::nullopt;
  const Attributes attributes = user.attributes();
  switch (user.opcode()) {
    case Opcode::kBitcast:
    case Opcode::kReshape:
      return Surviving(user, operand, d);
    case Opcode::kBroadcast: {
      const std::span<const int64_t> mapped = user.dimensions();
      const auto from = static_cast<size_t>(std::ranges::find(mapped, static_cast<int64_t>(d)) - mapped.begin());
      if (from == mapped.size() || operand.dimensions[from] != user.shape().dimensions[d]) return std::nullopt;
      return DimensionSource{from};
    }
    case Opcode::kDot: {
      const std::optional<size_t> from = DotOperandDimension(user, position, operand, d);
      return from ? std::optional(DimensionSource{*from}) : std::nullopt;
    }
    case Opcode::kTranspose:
      return DimensionSource{static_cast<size_t>(user.dimensions()[d])};
    case Opcode::kReduce: {
      const DimensionSet reduced(user.dimensions());
      size_t from = 0;
      for (size_t kept = 0; reduced.contains(from) || kept++ < d;) ++from;
      return DimensionSource{from};
    }
    case Opcode::kReduceWindow: {
      const WindowDimension window = attributes.WindowAt(d);
      return same_if(window.size == 1 && window.stride == 1 && window.base_dilation == 1, -window.padding_low);
    }
    case Opcode::kSlice:
      return same_if(attributes.SliceAt(d).stride == 1, attributes.SliceAt(d).start);
    case Opcode::kPad:
      return same_if(attributes.PaddingAt(d).interior == 0, -attributes.PaddingAt(d).low);
    case Opcode::kReverse:
      return same_if(!DimensionSet(user.dimensions()).contains(d));
    case Opcode::kDynamicSlice:
    case Opcode::kDynamicUpdateSlice:
      return same_if(operand.dimensions[d] == user.shape().dimensions[d]);
    case Opcode::kGather:
      return same_if(position == 1 && d == 0);
    case Opcode::kScatter:
      return std::nullopt;
    default:
      return same_if(d < operand.rank());
  }
}

Link DescribeLink(const Instruction& user, size_t position, const Shape& operand) {
  const Shape& result = user.shape().first_array();
  const Opcode opcode = user.opcode();
  const int64_t size = std::max<int64_t>(1, result.element_count);
  Link link{.reads = ReadsPerElement(user, position, operand)};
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
