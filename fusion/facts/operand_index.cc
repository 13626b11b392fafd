#include "hlofuse/fusion/facts/operand_index.h"

#include <algorithm>

#include "hlofuse/hlo/dimension_set.h"

namespace hlofuse::algebra {

Index OperandIndexer::OneOf(int64_t size) {
  return algebra_.Of(*of_data_.insert(algebra_.NewVariable(size - 1)).first);
}

Index OperandIndexer::Unpad(Index padded, int64_t low, int64_t step, int64_t size, Condition& condition) {
  algebra_.RequireBelow(padded - low, (size - 1) * step + 1, condition);
  algebra_.RequireBelow(algebra_.Remainder(padded - low, step), 1, condition);
  return algebra_.Quotient(padded - low, step);
}

// A bitcast keeps the order of memory, and a reshape that of the dimensions.
Indices OperandIndexer::Reshaped(InstructionView op, const Indices& index) {
  const Shape& from = op.operand_shape(0);
  const Shape& to = op->shape();
  const auto dimension_at = [&](const Shape& shape, size_t at) {
    return op->opcode() == Opcode::kBitcast ? shape.dimension_at(shape.rank() - 1 - at) : at;
  };
  Indices ordered;
  DimensionList sizes;
  for (size_t at = 0; at < to.rank(); ++at) {
    ordered.push_back(index[dimension_at(to, at)]);
    sizes.push_back(to.dimensions[dimension_at(to, at)]);
  }
  DimensionList source_sizes;
  for (size_t at = 0; at < from.rank(); ++at) source_sizes.push_back(from.dimensions[dimension_at(from, at)]);
  ordered = algebra_.Regroup(ordered, sizes, source_sizes);
  Indices source(from.rank());
  for (size_t at = 0; at < from.rank(); ++at) source[dimension_at(from, at)] = ordered[at];
  return source;
}

// A product's dimensions are the batch, and then the free ones of each factor.
void OperandIndexer::ReadFactor(InstructionView dot, size_t position, const Indices& index, Indices& source) {
  using enum AttributeKey;
  const Shape& factor = dot.operand_shape(position);
  const std::span<const int64_t> batch = dot->attributes().List(position == 0 ? kLhsBatchDims : kRhsBatchDims);
  const DimensionSet summed(dot->attributes().List(position == 0 ? kLhsContractingDims : kRhsContractingDims));
  size_t next =
      position == 0 ? batch.size() : dot.operand_shape(0).rank() - dot->attributes().List(kLhsContractingDims).size();
  for (size_t d = 0; d < factor.rank(); ++d) {
    const auto in_batch = static_cast<size_t>(std::ranges::find(batch, static_cast<int64_t>(d)) - batch.begin());
    source.push_back(summed.contains(d) ? Every(factor.dimensions[d])
                                        : index[in_batch < batch.size() ? in_batch : next++]);
  }
}

Index OperandIndexer::AlongDimension(InstructionView op, size_t position, size_t d, const Indices& index,
                                     Condition& condition) {
  const Attributes attributes = op->attributes();
  const int64_t size = op.operand_shape(position).first_array().dimensions[d];
  const auto names_d = [&] { return DimensionSet(op->dimensions()).contains(d); };
  switch (op->opcode()) {
    case Opcode::kBroadcast:
      return size == 1 ? Index() : index[static_cast<size_t>(op->dimensions()[d])];
    case Opcode::kTranspose:
      return index[static_cast<size_t>(std::ranges::find(op->dimensions(), static_cast<int64_t>(d)) -
                                       op->dimensions().begin())];
    case Opcode::kSlice:
      return algebra_.Times(index[d], attributes.SliceAt(d).stride) + attributes.SliceAt(d).start;
    case Opcode::kReverse:
      return names_d() ? algebra_.Times(index[d], -1) + (size - 1) : index[d];
    case Opcode::kPad:
      return Unpad(index[d], attributes.PaddingAt(d).low, attributes.PaddingAt(d).interior + 1, size, condition);
    case Opcode::kConcatenate: {
      int64_t start = 0;
      for (size_t at = 0; names_d() && at < position; ++at) start += op.operand_shape(at).dimensions[d];
      return Unpad(index[d], start, 1, size, condition);
    }
    case Opcode::kReduce: {
      const auto before = std::ranges::count_if(op->dimensions(), [&](int64_t each) { return std::cmp_less(each, d); });
      return names_d() ? Every(size) : index[d - static_cast<size_t>(before)];
    }
    case Opcode::kReduceWindow: {
      const WindowDimension window = attributes.WindowAt(d);
      const Index padded =
          algebra_.Add(algebra_.Times(index[d], window.stride), Every(window.size), window.window_dilation);
      return Unpad(padded, window.padding_low, window.base_dilation, size, condition);
    }
    case Opcode::kDynamicSlice:
      return algebra_.Add(index[d], OneOf(size - op->shape().dimensions[d] + 1));
    case Opcode::kDynamicUpdateSlice:
      if (position == 0) return index[d];
      return Unpad(algebra_.Add(index[d], OneOf(op->shape().dimensions[d] - size + 1), -1), 0, 1, size, condition);
    case Opcode::kGather: {
      // A group holds only the simple form, whose result is a row for each row of indices.
      if (op->shape().rank() != op.operand_shape(0).rank() + 1 || op.operand_shape(1).rank() != 2) return Every(size);
      if (position == 1) return d == 0 ? index[0] : Every(size);
      const bool is_indexed = DimensionSet(attributes.List(AttributeKey::kStartIndexMap)).contains(d);
      return algebra_.Add(index[d + 1], is_indexed ? OneOf(size - op->shape().dimensions[d + 1] + 1) : Index());
    }
    case Opcode::kGetTupleElement:
      return index[d];
    case Opcode::kScatter:
      return position == 0 ? index[d] : Every(size);
    default:
      return Category(op->opcode()) == OpCategory::kElementwise && d < index.size() ? index[d] : Every(size);
  }
}

void OperandIndexer::NoteDepth(const Indices& index) {
  for (const Index each : index) {
    for (const auto& [newest, factor] : algebra_.terms(each.sum)) {
      while (depths_.size() <= newest.index()) {
        int depth = 0;
        for (const auto& [inner, times] : algebra_.terms(algebra_[AtomId(depths_.size())].argument.sum))
          depth = std::max(depth, depths_[inner] + 1);
        deepest_ = std::max(deepest_, depths_[depths_.Add(depth)]);
      }
    }
  }
}

Access OperandIndexer::Through(InstructionView op, size_t position, const Access& result) {
  const Shape& operand = op.operand_shape(position).first_array();
  Access read{{}, result.condition};
  const Opcode opcode = op->opcode();
  if (operand.element_count == 0) {
    read.condition.is_never = true;
  } else if (opcode == Opcode::kDot) {
    ReadFactor(op, position, result.index, read.index);
  } else if ((opcode == Opcode::kBitcast || opcode == Opcode::kReshape) &&
             operand.element_count == op->shape().element_count) {
    read.index = Reshaped(op, result.index);
  } else {
    for (size_t d = 0; d < operand.rank(); ++d)
      read.index.push_back(AlongDimension(op, position, d, result.index, read.condition));
  }
  read.condition = Conjunction({&read.condition, 1});
  NoteDepth(read.index);
  return read;
}

}  // namespace hlofuse::algebra
