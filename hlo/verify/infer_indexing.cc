#include <algorithm>

#include "absl/numeric/int128.h"

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verify/infer.h"

namespace hlofuse {
namespace {

bool IsUnbounded(const Shape& shape) { return std::ranges::count(shape.dimensions, kUnboundedSize) > 0; }

bool Exceeds(int64_t size, int64_t bound) { return bound != kUnboundedSize && size > bound; }

absl::Status WrongRank(std::string_view what, size_t count, const Shape& operand) {
  return InvalidInput(what, " describes ", count, " dimensions, but ", WithoutLayout(operand), " has ", operand.rank());
}

Inferred InferBitcast(const Shape& from, const Shape& to) {
  // Sub-byte types may or may not be packed yet, and tiles may pad.
  const bool same_bits =
      absl::int128(from.element_count) * BitWidth(from.type) == absl::int128(to.element_count) * BitWidth(to.type);
  const bool tiled = from.layout_details.starts_with('T') || to.layout_details.starts_with('T');
  if (from.is_array() && to.is_array() && !same_bits && from.byte_size != to.byte_size && !tiled &&
      (from.dynamic_dimensions | to.dynamic_dimensions) == 0) {
    return InvalidInput("it changes the size, from ", from.byte_size, " bytes to ", to.byte_size);
  }
  return Sketch::Of(to);
}

Inferred InferBroadcast(const Operation& op) {
  const Shape& from = op.operand(0);
  const Shape& to = *op.declared;
  const std::span<const int64_t> dimensions = op.instruction.dimensions();
  if (dimensions.size() != from.rank()) return WrongRank("'dimensions'", dimensions.size(), from);
  if (!DimensionSet::Checked(dimensions, to.rank())) {
    return InvalidInput(Braced(dimensions), " are not distinct dimensions of ", WithoutLayout(to));
  }
  Sketch result = Sketch::Array(from.type, to.dimensions);
  for (size_t d = 0; d < from.rank(); ++d) result.dimensions[static_cast<size_t>(dimensions[d])] = from.dimensions[d];
  return result;
}

Inferred InferReshape(const Shape& from, const Shape& to) {
  if (from.element_count != to.element_count && !IsUnbounded(from) && !IsUnbounded(to)) {
    return InvalidInput("it changes the number of elements, from ", from.element_count, " to ", to.element_count);
  }
  return Sketch::Array(from.type, to.dimensions);
}

Inferred InferIota(const Operation& op) {
  const int64_t dimension = op.attributes().Integer(AttributeKey::kIotaDimension);
  if (!DimensionSet::Checked({&dimension, 1}, op.declared->rank())) {
    return InvalidInput(WithoutLayout(*op.declared), " has no dimension ", dimension);
  }
  return Sketch::Of(*op.declared);
}

Inferred InferTranspose(const Operation& op) {
  const std::span<const int64_t> permutation = op.instruction.dimensions();
  if (!IsPermutation(permutation, op.operand(0).rank())) {
    return InvalidInput(Braced(permutation), " is not a permutation of the dimensions of ",
                        WithoutLayout(op.operand(0)));
  }
  Sketch result = Sketch::Array(op.operand(0).type, {});
  for (const int64_t each : permutation) result.dimensions.push_back(op.operand(0).size_of(each));
  return result;
}

Inferred InferReverse(const Operation& op) {
  if (!DimensionSet::Checked(op.instruction.dimensions(), op.operand(0).rank())) {
    return InvalidInput(Braced(op.instruction.dimensions()), " are not distinct dimensions of ",
                        WithoutLayout(op.operand(0)));
  }
  return Sketch::Of(op.operand(0));
}

Inferred InferConcatenate(const Operation& op) {
  const Shape& first = op.operand(0);
  const std::span<const int64_t> axes = op.instruction.dimensions();
  if (axes.size() != 1 || !DimensionSet::Checked(axes, first.rank())) {
    return InvalidInput(Braced(axes), " is not one dimension of ", WithoutLayout(first));
  }
  const auto axis = static_cast<size_t>(axes.front());
  Sketch result = Sketch::Array(first.type, first.dimensions);
  int64_t total = 0;
  bool unbounded = false;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const Shape& each = op.operand(i);
    result.dimensions[axis] = kUnboundedSize;
    if (!SameDimensions(each.dimensions, result.dimensions) || !SameTypeIgnoringPrecision(each.type, first.type)) {
      return InvalidInput(WithoutLayout(first), " and ", WithoutLayout(each), " cannot be joined along dimension ",
                          axis);
    }
    unbounded |= each.dimensions[axis] == kUnboundedSize;
    if (__builtin_add_overflow(total, each.dimensions[axis], &total)) return InvalidInput("its size overflows");
  }
  if (!unbounded) result.dimensions[axis] = total;
  return result;
}

Inferred InferSlice(const Operation& op) {
  const Shape& from = op.operand(0);
  if (op.attributes().SliceRank() != from.rank()) return WrongRank("'slice'", op.attributes().SliceRank(), from);
  Sketch result = Sketch::Array(from.type, {});
  for (size_t d = 0; d < from.rank(); ++d) {
    const auto [start, limit, stride] = op.attributes().SliceAt(d);
    if (start < 0 || start > limit || Exceeds(limit, from.dimensions[d]) || stride < 1) {
      return InvalidInput("[", start, ":", limit, ":", stride, "] is not a range within dimension ", d, " of ",
                          WithoutLayout(from));
    }
    result.dimensions.push_back(limit == start ? 0 : (limit - start - 1) / stride + 1);
  }
  return result;
}

Inferred InferPad(const Operation& op) {
  const Shape& from = op.operand(0);
  if (op.operand(1).rank() != 0 || !SameTypeIgnoringPrecision(op.operand(1).type, from.type)) {
    return InvalidInput("its padding value is ", WithoutLayout(op.operand(1)), ", not a scalar ", Name(from.type));
  }
  if (op.attributes().PaddingRank() != from.rank()) return WrongRank("'padding'", op.attributes().PaddingRank(), from);
  Sketch result = Sketch::Array(from.type, from.dimensions);
  for (size_t d = 0; d < from.rank(); ++d) {
    if (from.dimensions[d] == kUnboundedSize) continue;
    const auto [low, high, interior] = op.attributes().PaddingAt(d);
    const absl::int128 gaps = std::max<int64_t>(from.dimensions[d] - 1, 0);
    const absl::int128 size = gaps * interior + from.dimensions[d] + low + high;
    if (interior < 0 || size < 0 || size > std::numeric_limits<int64_t>::max()) {
      return InvalidInput("its padding leaves dimension ", d, " without a valid size");
    }
    result.dimensions[d] = static_cast<int64_t>(size);
  }
  return result;
}

// The operands from `first_index` on give the start of a window of `sizes` in operand 0.
absl::Status CheckDynamicWindow(const Operation& op, size_t first_index, std::span<const int64_t> sizes) {
  const Shape& from = op.operand(0);
  if (sizes.size() != from.rank()) return WrongRank("its window", sizes.size(), from);
  const size_t count = op.operands.size() - first_index;
  const bool one_vector = count == 1 && op.operand(first_index).rank() == 1 &&
                          static_cast<size_t>(op.operand(first_index).element_count) == from.rank();
  if (count != from.rank() && !one_vector) return WrongRank("its list of start indices", count, from);
  for (size_t i = first_index; i < op.operands.size(); ++i) {
    if (!IsInteger(op.operand(i).type) || (op.operand(i).rank() != 0 && !one_vector)) {
      return InvalidInput("a start index is ", WithoutLayout(op.operand(i)), ", not an integer scalar");
    }
  }
  for (size_t d = 0; d < from.rank(); ++d) {
    if (sizes[d] < kUnboundedSize || Exceeds(sizes[d], from.dimensions[d])) {
      return InvalidInput("a window of ", Braced(sizes), " does not fit in ", WithoutLayout(from));
    }
  }
  return absl::OkStatus();
}

Inferred InferDynamicSlice(const Operation& op) {
  const std::span<const int64_t> sizes = op.attributes().List(AttributeKey::kDynamicSliceSizes);
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; }))
    return InvalidInput("a slice size is negative");
  if (absl::Status status = CheckDynamicWindow(op, 1, sizes); !status.ok()) return status;
  return Sketch::Array(op.operand(0).type, sizes);
}

Inferred InferDynamicUpdateSlice(const Operation& op) {
  if (op.operands.size() < 2) return InvalidInput("it needs an array and an update");
  if (!SameTypeIgnoringPrecision(op.operand(0).type, op.operand(1).type)) {
    return InvalidInput("it writes ", Name(op.operand(1).type), " into ", WithoutLayout(op.operand(0)));
  }
  if (absl::Status status = CheckDynamicWindow(op, 2, op.operand(1).dimensions); !status.ok()) return status;
  return Sketch::Of(op.operand(0));
}

}  // namespace

Inferred InferIndexing(const Operation& op) {
  switch (op.opcode()) {
    case Opcode::kConcatenate:
      return InferConcatenate(op);
    case Opcode::kDynamicSlice:
      return InferDynamicSlice(op);
    case Opcode::kDynamicUpdateSlice:
      return InferDynamicUpdateSlice(op);
    case Opcode::kGather:
      return InferGather(op);
    case Opcode::kPad:
      return InferPad(op);
    case Opcode::kReduce:
      return InferReduce(op);
    case Opcode::kReduceWindow:
      return InferReduceWindow(op);
    case Opcode::kReverse:
      return InferReverse(op);
    case Opcode::kScatter:
      return InferScatter(op);
    case Opcode::kSlice:
      return InferSlice(op);
    case Opcode::kTranspose:
      return InferTranspose(op);
    default:
      break;
  }
  if (op.declared == nullptr) return InvalidInput("its operands do not settle one");
  if (op.opcode() == Opcode::kBitcast) return InferBitcast(op.operand(0), *op.declared);
  if (op.opcode() == Opcode::kBroadcast) return InferBroadcast(op);
  if (op.opcode() == Opcode::kReshape) return InferReshape(op.operand(0), *op.declared);
  return InferIota(op);
}

}  // namespace hlofuse
