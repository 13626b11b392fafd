#include "hlofuse/fusion/facts/operand_access.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "hlofuse/fusion/facts/dot.h"
#include "hlofuse/fusion/facts/op_traits.h"

namespace hlofuse {
namespace {

constexpr int kMaxGeneratedChain = 16;

// Rounded as all counts of work are, which are floats.
double RoundedElements(const Shape& shape) { return static_cast<float>(shape.first_array().element_count); }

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

// Whether the value comes from a broadcast or an iota, so that reading it in another order costs nothing.
bool IsGenerated(InstructionView value) {
  for (int step = 0; step < kMaxGeneratedChain; ++step) {
    if (value->opcode() == Opcode::kBroadcast || value->opcode() == Opcode::kIota) return true;
    if (value->operands().size() != 1 || value.is_fusion() ||
        (value->opcode() != Opcode::kBitcast && !IsElementwise(value)))
      break;
    value = value.operand(0);
  }
  return false;
}

}  // namespace

double ResultElements(const Instruction& user) { return std::max(1.0, RoundedElements(user.shape())); }

float WindowElements(const Instruction& instruction) {
  constexpr float kLargest = 1e18F;
  float count = 1;
  for (size_t d = 0; d < instruction.attributes().WindowRank(); ++d) {
    count = std::min(kLargest, count * static_cast<float>(instruction.attributes().WindowAt(d).size));
  }
  return count;
}

double ElementsRead(const Instruction& user, size_t position, const Shape& operand) {
  const double results = ResultElements(user);
  switch (user.opcode()) {
    case Opcode::kBitcast:
    case Opcode::kBitcastConvert:
    case Opcode::kReduce:
      return std::max(results, RoundedElements(operand));
    case Opcode::kConcatenate:
      return RoundedElements(operand);
    case Opcode::kDot:
      return results * static_cast<float>(ContractedSize(user, position, operand));
    case Opcode::kDynamicUpdateSlice:
      return position == 1 ? RoundedElements(operand) : results;
    case Opcode::kPad:
      return position == 0 ? std::min(results, RoundedElements(operand)) : results;
    case Opcode::kReduceWindow:
      return position < user.operands().size() / 2 ? results * WindowElements(user) : results;
    default:
      return results;
  }
}

float OperandUtilization(InstructionView instruction, size_t position) {
  const Shape& operand = instruction.operand_shape(position);
  const auto share = [&](double read) {
    return static_cast<float>(read) / static_cast<float>(std::max(1.0, RoundedElements(operand)));
  };
  const auto whole = [&] {
    return share(instruction->shape().element_count == 0 ? 0 : ElementsRead(*instruction, position, operand));
  };
  // XLA parity: indices, padding values and the initial values of windows count once, and a replaced window never.
  switch (instruction->opcode()) {
    case Opcode::kBroadcast:
    case Opcode::kDynamicSlice:
    case Opcode::kGather:
    case Opcode::kSlice:
      return position == 0 ? whole() : 1;
    case Opcode::kDynamicUpdateSlice:
      return position == 0 ? share(RoundedElements(operand) - RoundedElements(instruction.operand_shape(1))) : 1;
    case Opcode::kReduce:
      return position < instruction->operands().size() / 2 ? 1 : whole();
    case Opcode::kReduceWindow:
      return position < instruction->operands().size() / 2 ? whole() : 1;
    default:
      return 1;
  }
}

bool BreaksCoalescing(InstructionView instruction) {
  const Opcode opcode = instruction->opcode();
  if (opcode != Opcode::kTranspose && opcode != Opcode::kCopy) return false;
  size_t minor = MostMinorLongDimension(instruction->shape());
  if (minor == instruction->shape().rank()) return false;
  if (opcode == Opcode::kTranspose) minor = static_cast<size_t>(instruction->dimensions()[minor]);
  return minor != MostMinorLongDimension(instruction.operand_shape(0)) && !IsGenerated(instruction.operand(0));
}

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

size_t MostMinorLongDimension(const Shape& shape) {
  for (size_t at = 0; at < shape.rank(); ++at) {
    if (shape.dimensions[shape.dimension_at(at)] > 1) return shape.dimension_at(at);
  }
  return shape.rank();
}

}  // namespace hlofuse
