#include "hlofuse/hlo/interpreter/array_ops.h"

#include <algorithm>
#include <limits>
#include <list>
#include <optional>
#include <utility>

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/dot_dimensions.h"
#include "hlofuse/hlo/interpreter/scalar_ops.h"

namespace hlofuse {
namespace {

using Index = DimensionList;

// In row-major order.
template <typename Visitor>
void ForEachIndex(std::span<const int64_t> sizes, Visitor visit) {
  if (std::ranges::count(sizes, 0) > 0) return;
  for (Index index(sizes.size(), 0);;) {
    visit(std::as_const(index));
    size_t d = sizes.size();
    while (d > 0 && ++index[d - 1] == sizes[d - 1]) index[--d] = 0;
    if (d == 0) return;
  }
}

size_t RowMajorOffset(const Shape& shape, const Index& index) {
  int64_t offset = 0;
  for (size_t d = 0; d < shape.rank(); ++d) offset = offset * shape.dimensions[d] + index[d];
  return static_cast<size_t>(offset);
}

size_t MemoryOffset(const Shape& shape, const Index& index) {
  int64_t offset = 0;
  for (size_t at = shape.rank(); at-- > 0;)
    offset = offset * shape.dimensions[shape.dimension_at(at)] + index[shape.dimension_at(at)];
  return static_cast<size_t>(offset);
}

Element At(const Array& array, const Index& index) { return array.elements[RowMajorOffset(*array.shape, index)]; }

int64_t IndexAt(const Array& array, const Index& index) {
  const int64_t value = ToInteger(array.shape->type, At(array, index));
  const bool wrapped = value < 0 && Family(array.shape->type) != TypeFamily::kSigned;
  return wrapped ? std::numeric_limits<int64_t>::max() : value;
}

// Cuts the same bits into elements of another width. The first piece of an element is its least significant.
std::vector<Element> Regroup(std::span<const Element> elements, ElementType from, size_t from_bits, ElementType to,
                             size_t to_bits) {
  std::vector<Element> result(elements.size() * from_bits / to_bits);
  const auto from_part = IsComplex(from) ? from_bits / 2 : from_bits;
  const auto to_part = IsComplex(to) ? to_bits / 2 : to_bits;
  for (size_t bit = 0; bit < result.size() * to_bits; ++bit) {
    const Element source = elements[bit / from_bits];
    const uint64_t word = bit % from_bits < from_part ? source.bits : source.imaginary_bits;
    Element& target = result[bit / to_bits];
    (bit % to_bits < to_part ? target.bits : target.imaginary_bits) |= (word >> bit % from_part & 1) << bit % to_part;
  }
  for (Element& each : result) each = IsComplex(to) ? each : FromInteger(to, each.bits);
  return result;
}

Array Bitcast(const Array& operand, const Shape& shape) {
  const Shape& from = *operand.shape;
  std::vector<Element> memory(operand.elements.size());
  ForEachIndex(from.dimensions, [&](const Index& index) { memory[MemoryOffset(from, index)] = At(operand, index); });
  if (from.type != shape.type) {
    const bool keeps_count = from.element_count == shape.element_count;
    memory =
        Regroup(memory, from.type, keeps_count ? shape.stored_bits : from.stored_bits, shape.type, shape.stored_bits);
  }
  memory.resize(static_cast<size_t>(shape.element_count));
  Array result{&shape, {}};
  ForEachIndex(shape.dimensions,
               [&](const Index& index) { result.elements.push_back(memory[MemoryOffset(shape, index)]); });
  return result;
}

// The operand index of a padded and dilated one, if it does not fall on padding.
std::optional<int64_t> Unpadded(int64_t padded, int64_t low, int64_t step, int64_t size) {
  const int64_t shifted = padded - low;
  return shifted >= 0 && shifted % step == 0 && shifted / step < size ? std::optional(shifted / step) : std::nullopt;
}

Element Padded(const Instruction& pad, OperandArrays operands, Index index) {
  for (size_t d = 0; d < index.size(); ++d) {
    const Padding padding = pad.attributes().PaddingAt(d);
    const auto inner = Unpadded(index[d], padding.low, padding.interior + 1, operands[0]->shape->dimensions[d]);
    if (!inner) return operands[1]->elements.front();
    index[d] = *inner;
  }
  return At(*operands[0], index);
}

Element Updated(OperandArrays operands, const Index& index) {
  const Shape& update = *operands[1]->shape;
  Index inner = index;
  for (size_t d = 0; d < index.size(); ++d) {
    const int64_t room = operands[0]->shape->dimensions[d] - update.dimensions[d];
    inner[d] -= std::clamp<int64_t>(IndexAt(*operands[2 + d], {}), 0, room);
    if (inner[d] < 0 || inner[d] >= update.dimensions[d]) return At(*operands[0], index);
  }
  return At(*operands[1], inner);
}

Element Gathered(const Instruction& gather, OperandArrays operands, const Index& index) {
  Index inner(index.begin() + 1, index.end());
  int64_t component = 0;
  for (const int64_t d : gather.attributes().List(AttributeKey::kStartIndexMap)) {
    const int64_t room = operands[0]->shape->size_of(d) - gather.shape().size_of(d + 1);
    inner[static_cast<size_t>(d)] += std::clamp<int64_t>(IndexAt(*operands[1], {index[0], component++}), 0, room);
  }
  return At(*operands[0], inner);
}

Element Concatenated(size_t axis, OperandArrays operands, Index index) {
  for (; index[axis] >= operands.front()->shape->dimensions[axis]; operands = operands.subspan(1))
    index[axis] -= operands.front()->shape->dimensions[axis];
  return At(*operands.front(), index);
}

// For the ops that read one element of their first operand for each of the result's.
Index OperandIndex(const Instruction& op, OperandArrays operands, const Index& index) {
  const Shape& from = *operands[0]->shape;
  Index inner(from.rank());
  for (size_t d = 0; d < from.rank(); ++d) {
    if (op.opcode() == Opcode::kBroadcast) {
      inner[d] = from.dimensions[d] == 1 ? 0 : index[static_cast<size_t>(op.dimensions()[d])];
    } else if (op.opcode() == Opcode::kTranspose) {
      inner[static_cast<size_t>(op.dimensions()[d])] = index[d];
    } else if (op.opcode() == Opcode::kReverse) {
      inner[d] = DimensionSet(op.dimensions()).contains(d) ? from.dimensions[d] - 1 - index[d] : index[d];
    } else if (op.opcode() == Opcode::kSlice) {
      inner[d] = op.attributes().SliceAt(d).start + index[d] * op.attributes().SliceAt(d).stride;
    } else {
      const int64_t room = from.dimensions[d] - op.shape().dimensions[d];
      inner[d] = index[d] + std::clamp<int64_t>(IndexAt(*operands[1 + d], {}), 0, room);
    }
  }
  return inner;
}

Element MovedElement(const Instruction& op, OperandArrays operands, const Index& index) {
  switch (op.opcode()) {
    case Opcode::kIota: {
      const int64_t position = index[static_cast<size_t>(op.attributes().Integer(AttributeKey::kIotaDimension))];
      return ConvertElement({static_cast<uint64_t>(position)}, ElementType::kS64, op.shape().type);
    }
    case Opcode::kConcatenate:
      return Concatenated(static_cast<size_t>(op.dimensions().front()), operands, index);
    case Opcode::kDynamicUpdateSlice:
      return Updated(operands, index);
    case Opcode::kGather:
      return Gathered(op, operands, index);
    case Opcode::kPad:
      return Padded(op, operands, index);
    default:
      return At(*operands[0], OperandIndex(op, operands, index));
  }
}

// Visits the operand indices that one result of a reduce or a reduce-window combines.
template <typename Visitor>
void ForEachReduced(const Instruction& op, const Shape& input, const Index& result, Visitor visit) {
  const bool is_window = op.opcode() == Opcode::kReduceWindow;
  const DimensionSet reduced(op.dimensions());
  Index sizes(input.rank());
  for (size_t d = 0; d < input.rank(); ++d)
    sizes[d] = is_window ? op.attributes().WindowAt(d).size : reduced.contains(d) ? input.dimensions[d] : 1;
  ForEachIndex(sizes, [&](Index index) {
    for (size_t d = 0, kept = 0; d < input.rank(); ++d) {
      if (!is_window) {
        index[d] = reduced.contains(d) ? index[d] : result[kept++];
        continue;
      }
      const WindowDimension window = op.attributes().WindowAt(d);
      const auto inner = Unpadded(result[d] * window.stride + index[d] * window.window_dilation, window.padding_low,
                                  window.base_dilation, input.dimensions[d]);
      if (!inner) return;
      index[d] = *inner;
    }
    visit(index);
  });
}

}  // namespace

Array MoveElements(const Instruction& op, OperandArrays operands) {
  const Shape& shape = op.shape();
  if (op.opcode() == Opcode::kReshape) return {&shape, operands[0]->elements};
  if (op.opcode() == Opcode::kBitcast) return Bitcast(*operands[0], shape);
  if (op.opcode() == Opcode::kBitcastConvert) {
    const ElementType from = operands[0]->shape->type;
    return {&shape, Regroup(operands[0]->elements, from, static_cast<size_t>(BitWidth(from)), shape.type,
                            static_cast<size_t>(BitWidth(shape.type)))};
  }
  Array result{&shape, {}};
  ForEachIndex(shape.dimensions,
               [&](const Index& index) { result.elements.push_back(MovedElement(op, operands, index)); });
  return result;
}

Arrays ReduceElements(const Instruction& op, OperandArrays operands, ScalarFunction combine) {
  const size_t count = operands.size() / 2;
  Arrays results(count);
  for (size_t i = 0; i < count; ++i) results[i].shape = op.shape().is_tuple() ? op.shape().elements[i] : &op.shape();
  ForEachIndex(op.shape().first_array().dimensions, [&](const Index& result_index) {
    std::vector<Element> state;
    for (const Array* initial : operands.subspan(count)) state.push_back(initial->elements.front());
    ForEachReduced(op, *operands[0]->shape, result_index, [&](const Index& index) {
      for (const Array* input : operands.first(count)) state.push_back(At(*input, index));
      state = combine(state);
    });
    for (size_t i = 0; i < count; ++i) results[i].elements.push_back(state[i]);
  });
  return results;
}

Array DotElements(const Instruction& op, OperandArrays operands) {
  const DotDimensions dimensions = DotDimensions::Of(op);
  const auto& batch = dimensions.batch;
  const auto& contracted = dimensions.contracted;
  Index terms;
  for (const int64_t each : contracted[0]) terms.push_back(operands[0]->shape->size_of(each));
  const ElementType type = op.shape().type;
  const bool is_exact = !IsFloating(type) && !IsComplex(type);
  Array result{&op.shape(), {}};
  ForEachIndex(op.shape().dimensions, [&](const Index& own) {
    std::complex<double> sum = 0;
    uint64_t exact_sum = 0;
    ForEachIndex(terms, [&](const Index& term) {
      std::complex<double> product = 1;
      uint64_t exact_product = 1;
      size_t next = batch[0].size();
      for (const size_t side : {0U, 1U}) {
        const Array& operand = *operands[side];
        Index index(operand.shape->rank(), -1);
        for (size_t at = 0; at < batch[side].size(); ++at) index[static_cast<size_t>(batch[side][at])] = own[at];
        for (size_t at = 0; at < term.size(); ++at) index[static_cast<size_t>(contracted[side][at])] = term[at];
        for (int64_t& each : index) each = each < 0 ? own[next++] : each;
        if (is_exact) {
          exact_product *= static_cast<uint64_t>(ToInteger(operand.shape->type, At(operand, index)));
        } else {
          product *= ToComplex(operand.shape->type, At(operand, index));
        }
      }
      sum += product;
      exact_sum += exact_product;
    });
    result.elements.push_back(is_exact ? FromInteger(type, exact_sum) : FromComplex(type, sum));
  });
  return result;
}

Arrays SortElements(const Instruction& op, OperandArrays operands, ScalarFunction comes_first) {
  const Shape& shape = *operands[0]->shape;
  const auto along = static_cast<size_t>(op.dimensions().front());
  Arrays results;
  for (const Array* each : operands) results.push_back(*each);
  Index rows(shape.dimensions.begin(), shape.dimensions.end());
  rows[along] = 1;
  ForEachIndex(rows, [&](Index index) {
    std::vector<size_t> places;
    for (; index[along] < shape.dimensions[along]; ++index[along]) places.push_back(RowMajorOffset(shape, index));
    // A list's sort is stable, and stays in bounds even if the comparator is no ordering.
    std::list<size_t> order(places.begin(), places.end());
    order.sort([&](size_t a, size_t b) {
      std::vector<Element> pairs;
      for (const Array* each : operands) pairs.insert(pairs.end(), {each->elements[a], each->elements[b]});
      return comes_first(pairs).front().bits != 0;
    });
    for (size_t array = 0; array < results.size(); ++array) {
      auto place = places.begin();
      for (const size_t each : order) results[array].elements[*place++] = operands[array]->elements[each];
    }
  });
  return results;
}

// A window that does not fit whole is dropped.
Array ScatterElements(const Instruction& op, OperandArrays operands, ScalarFunction combine) {
  Array result{&op.shape(), operands[0]->elements};
  const Shape& updates = *operands[2]->shape;
  ForEachIndex(updates.dimensions, [&](const Index& index) {
    Index inner(index.begin() + 1, index.end());
    int64_t component = 0;
    for (const int64_t d : op.attributes().List(AttributeKey::kScatterDimsToOperandDims)) {
      const int64_t start = IndexAt(*operands[1], {index[0], component++});
      if (start < 0 || start > op.shape().size_of(d) - updates.size_of(d + 1)) return;
      inner[static_cast<size_t>(d)] += start;
    }
    Element& target = result.elements[RowMajorOffset(op.shape(), inner)];
    const Element pair[] = {target, At(*operands[2], index)};
    target = combine(pair).front();
  });
  return result;
}

}  // namespace hlofuse
