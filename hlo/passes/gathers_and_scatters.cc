// The simple form has a list of index vectors, [count, components], and a whole window for each: [count, window...].
#include <algorithm>
#include <numeric>
#include <vector>

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/rewriter.h"

namespace hlofuse {
namespace {

struct IndexList {
  InstructionId indices;
  DimensionList operand_dimensions;  // For each component.
  DimensionList batch_sizes;         // The dimensions that were flattened into the count.
  int64_t count;
};

// A batching dimension becomes one more component, which counts along it.
IndexList FlattenIndices(InstructionView op, AttributeKey map_key, AttributeKey operand_batching_key,
                         AttributeKey index_batching_key, Rewriter& out) {
  const Attributes attributes = op->attributes();
  const Shape& shape = op.operand_shape(1);
  const int64_t vector_dimension = attributes.Integer(AttributeKey::kIndexVectorDim);
  IndexList list{out.operands()[1], {attributes.List(map_key).begin(), attributes.List(map_key).end()}, {}, 1};
  DimensionList order;
  for (int64_t d = 0; d < std::ssize(shape.dimensions); ++d) {
    if (d == vector_dimension) continue;
    order.push_back(d);
    list.batch_sizes.push_back(shape.size_of(d));
    list.count *= shape.size_of(d);
  }
  if (order.size() < shape.rank()) order.push_back(vector_dimension);
  list.indices =
      out.Reshape(out.Transpose(list.indices, order), DimensionList{list.count, std::ssize(list.operand_dimensions)});

  const std::span<const int64_t> batching = attributes.List(index_batching_key);
  if (batching.empty()) return list;
  const ElementType type = BitWidth(shape.type) < 32 ? ElementType::kS32 : shape.type;
  std::vector<InstructionId> components = {list.indices};
  if (type != shape.type)
    components = {out.Add(Opcode::kConvert, out.Array(type, out.ShapeOf(list.indices).dimensions), components)};
  for (size_t i = 0; i < batching.size(); ++i) {
    const int64_t dimension = batching[i] - (batching[i] > vector_dimension ? 1 : 0);
    const InstructionId counter = out.Add(Opcode::kIota, out.Array(type, list.batch_sizes), {},
                                          {out.Typed(AttributeKey::kIotaDimension, dimension)});
    components.push_back(out.Reshape(counter, DimensionList{list.count, 1}));
    list.operand_dimensions.push_back(attributes.List(operand_batching_key)[i]);
  }
  list.indices =
      out.Add(Opcode::kConcatenate, out.Array(type, DimensionList{list.count, std::ssize(list.operand_dimensions)}),
              components, {out.Typed(AttributeKey::kDimensions, 1)});
  return list;
}

DimensionList WindowDimensions(size_t operand_rank) {
  DimensionList dimensions(operand_rank);
  std::iota(dimensions.begin(), dimensions.end(), 1);
  return dimensions;
}

// The batch dimensions of a gather's result or a scatter's updates, and then the window's.
DimensionList BatchThenWindow(size_t rank, std::span<const int64_t> window) {
  DimensionList order;
  for (size_t d = 0; d < rank; ++d) {
    if (!DimensionSet(window).contains(d)) order.push_back(static_cast<int64_t>(d));
  }
  order.insert(order.end(), window.begin(), window.end());
  return order;
}

InstructionId SimplifyGather(InstructionView gather, Rewriter& out) {
  using enum AttributeKey;
  const IndexList list = FlattenIndices(gather, kStartIndexMap, kOperandBatchingDims, kStartIndicesBatchingDims, out);
  const std::span<const int64_t> window = gather->attributes().List(kSliceSizes);
  DimensionList sizes = {list.count};
  sizes.insert(sizes.end(), window.begin(), window.end());
  const InstructionId operands[] = {out.operands().front(), list.indices};
  const InstructionId windows =
      out.Add(Opcode::kGather, out.Array(gather->shape().type, sizes), operands,
              {out.Typed(kOffsetDims, WindowDimensions(window.size())), out.Typed(kCollapsedSliceDims, DimensionList()),
               out.Typed(kStartIndexMap, list.operand_dimensions), out.Typed(kIndexVectorDim, 1),
               out.Typed(kSliceSizes, window)});
  const DimensionList order = BatchThenWindow(gather->shape().rank(), gather->attributes().List(kOffsetDims));
  DimensionList inverse(order.size());
  sizes.clear();
  for (const int64_t each : order) {
    inverse[static_cast<size_t>(each)] = std::ssize(sizes);
    sizes.push_back(gather->shape().size_of(each));
  }
  return out.Transpose(out.Reshape(windows, sizes), inverse);
}

InstructionId SimplifyScatter(InstructionView scatter, Rewriter& out) {
  using enum AttributeKey;
  const Attributes old = scatter->attributes();
  const IndexList list =
      FlattenIndices(scatter, kScatterDimsToOperandDims, kInputBatchingDims, kScatterIndicesBatchingDims, out);
  const Shape& updates = scatter.operand_shape(2);
  const size_t rank = scatter->shape().rank();
  DimensionList sizes = {list.count};
  auto next_window = old.List(kUpdateWindowDims).begin();
  for (size_t d = 0; d < rank; ++d) {
    const bool inserted = DimensionSet(old.List(kInsertedWindowDims)).contains(d) ||
                          DimensionSet(old.List(kInputBatchingDims)).contains(d);
    sizes.push_back(inserted ? 1 : updates.size_of(*next_window++));
  }
  const InstructionId operands[] = {
      out.operands().front(), list.indices,
      out.Reshape(out.Transpose(out.operands()[2], BatchThenWindow(updates.rank(), old.List(kUpdateWindowDims))),
                  sizes)};
  std::vector<Attribute> attributes = {
      out.Typed(kUpdateWindowDims, WindowDimensions(rank)), out.Typed(kInsertedWindowDims, DimensionList()),
      out.Typed(kScatterDimsToOperandDims, list.operand_dimensions), out.Typed(kIndexVectorDim, 1)};
  for (const Attribute& each : old) {
    const bool still_sorted = each.name() == "indices_are_sorted" && old.List(kInputBatchingDims).empty();
    if (each.key() == kToApply || each.name() == "unique_indices" || still_sorted) attributes.push_back(each);
  }
  return out.Add(Opcode::kScatter, scatter->shape(), operands, attributes);
}

}  // namespace

bool HasSimpleWindows(InstructionView op) {
  const std::span<const int64_t> window = op->attributes().List(
      op->opcode() == Opcode::kGather ? AttributeKey::kOffsetDims : AttributeKey::kUpdateWindowDims);
  return op.operand_shape(op->operands().size() / 2).rank() == 2 &&
         op->attributes().Integer(AttributeKey::kIndexVectorDim) == 1 && !window.empty() &&
         window.size() == op.operand_shape(0).rank() && CountsUpFrom(1, window);
}

void SimplifyGathersAndScatters(Module& module) {
  RewriteInstructions(
      module,
      [](InstructionView each) {
        return (each->opcode() == Opcode::kGather || each->opcode() == Opcode::kScatter) && each->shape().is_array() &&
               !HasSimpleWindows(each) && HasPlainShapes(each) && each.operand_shape(0).rank() > 0 &&
               each.operand_shape(0).rank() < kMaxRank &&
               std::ranges::count(each->attributes().List(AttributeKey::kSliceSizes), 0) == 0;
      },
      [](InstructionView each, Rewriter& out) {
        return each->opcode() == Opcode::kGather ? SimplifyGather(each, out) : SimplifyScatter(each, out);
      });
}

}  // namespace hlofuse
