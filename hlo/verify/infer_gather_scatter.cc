// Gather and scatter, which describe their windows in the same way under different names.
#include <algorithm>

#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verify/infer.h"

namespace hlofuse {
namespace {

struct WindowKeys {
  AttributeKey window;          // The dimensions of the result, or of the updates, that run along a window.
  AttributeKey dropped;         // The operand dimensions in which a window has size 1 and no dimension of its own.
  AttributeKey batching;        // More of those, which follow a batch dimension of the indices.
  AttributeKey index_batching;  // Those batch dimensions.
  AttributeKey index_map;       // The operand dimension of each component of an index.
};

// How the result of a gather, or the updates of a scatter, are laid out.
struct Windows {
  DimensionSet window;
  DimensionList operand_dimensions;  // One for each window dimension.
  DimensionList batch_sizes;         // One for each other dimension.
  size_t rank() const { return operand_dimensions.size() + batch_sizes.size(); }
};

absl::StatusOr<Windows> ReadWindows(const Operation& op, const Shape& operand, const Shape& indices, WindowKeys keys) {
  const Attributes attributes = op.attributes();
  const int64_t vector_dimension = attributes.Integer(AttributeKey::kIndexVectorDim);
  if (!IsInteger(indices.type)) return InvalidInput("its indices are ", Name(indices.type), ", not integers");
  if (vector_dimension < 0 || static_cast<size_t>(vector_dimension) > indices.rank()) {
    return InvalidInput("index_vector_dim ", vector_dimension, " is out of range for ", WithoutLayout(indices));
  }
  Windows windows;
  int64_t index_size = 1;
  for (size_t d = 0; d < indices.rank(); ++d) {
    if (d == static_cast<size_t>(vector_dimension)) {
      index_size = indices.dimensions[d];
    } else {
      windows.batch_sizes.push_back(indices.dimensions[d]);
    }
  }
  const std::span<const int64_t> index_map = attributes.List(keys.index_map);
  if (!DimensionSet::Checked(index_map, operand.rank()) ||
      (index_size != kUnboundedSize && static_cast<size_t>(index_size) != index_map.size())) {
    return InvalidInput(Name(keys.index_map), " must name ", index_size, " distinct dimensions of ",
                        WithoutLayout(operand));
  }
  DimensionList left_out(attributes.List(keys.dropped).begin(), attributes.List(keys.dropped).end());
  left_out.insert(left_out.end(), attributes.List(keys.batching).begin(), attributes.List(keys.batching).end());
  const std::optional<DimensionSet> dropped = DimensionSet::Checked(left_out, operand.rank());
  if (!dropped) return InvalidInput(Braced(left_out), " are not distinct dimensions of ", WithoutLayout(operand));
  for (size_t d = 0; d < operand.rank(); ++d) {
    if (!dropped->contains(d)) windows.operand_dimensions.push_back(static_cast<int64_t>(d));
  }
  const std::span<const int64_t> window = attributes.List(keys.window);
  if (window.size() != windows.operand_dimensions.size() || windows.rank() > kMaxRank ||
      !DimensionSet::Checked(window, windows.rank()) || !std::ranges::is_sorted(window)) {
    return InvalidInput(Name(keys.window), " must name ", windows.operand_dimensions.size(), " of ", windows.rank(),
                        " dimensions, in order");
  }
  const std::span<const int64_t> index_batching = attributes.List(keys.index_batching);
  if (!DimensionSet::Checked(index_batching, indices.rank()) ||
      std::ranges::count(index_batching, vector_dimension) > 0 ||
      !std::ranges::equal(index_batching, attributes.List(keys.batching), [&](int64_t of_indices, int64_t of_operand) {
        return SameDimensions(indices.dimensions.subspan(static_cast<size_t>(of_indices), 1),
                              operand.dimensions.subspan(static_cast<size_t>(of_operand), 1)) &&
               std::ranges::count(index_map, of_operand) == 0;
      })) {
    return InvalidInput(Name(keys.index_batching), " must pair each of ", Name(keys.batching),
                        " with a batch dimension of its size");
  }
  windows.window = DimensionSet(window);
  return windows;
}

// The sizes of the result or the updates, given the window's size along each operand dimension.
DimensionList Interleave(const Windows& windows, std::span<const int64_t> window_sizes) {
  DimensionList sizes;
  const auto* next_window = windows.operand_dimensions.begin();
  const auto* next_batch = windows.batch_sizes.begin();
  for (size_t d = 0; d < windows.rank(); ++d) {
    sizes.push_back(windows.window.contains(d) ? window_sizes[static_cast<size_t>(*next_window++)] : *next_batch++);
  }
  return sizes;
}

}  // namespace

Inferred InferGather(const Operation& op) {
  using enum AttributeKey;
  const Shape& operand = op.operand(0);
  const absl::StatusOr<Windows> windows =
      ReadWindows(op, operand, op.operand(1),
                  {kOffsetDims, kCollapsedSliceDims, kOperandBatchingDims, kStartIndicesBatchingDims, kStartIndexMap});
  if (!windows.ok()) return windows.status();
  const std::span<const int64_t> sizes = op.attributes().List(kSliceSizes);
  if (!std::ranges::equal(sizes, operand.dimensions, [](int64_t size, int64_t bound) {
        return size >= 0 && (size <= bound || bound == kUnboundedSize);
      })) {
    return InvalidInput("slice_sizes ", Braced(sizes), " do not fit in ", WithoutLayout(operand));
  }
  for (const AttributeKey key : {kCollapsedSliceDims, kOperandBatchingDims}) {
    if (std::ranges::any_of(op.attributes().List(key),
                            [&](int64_t each) { return sizes[static_cast<size_t>(each)] > 1; })) {
      return InvalidInput("slice_sizes ", Braced(sizes), " must be 1 in each of ", Name(key));
    }
  }
  return Sketch::Array(operand.type, Interleave(*windows, sizes));
}

Inferred InferScatter(const Operation& op) {
  using enum AttributeKey;
  if (op.operands.size() < 3 || op.operands.size() % 2 == 0)
    return InvalidInput("it needs arrays, indices, and updates for each array");
  const size_t count = op.operands.size() / 2;
  const Shape& operand = op.operand(0);
  const absl::StatusOr<Windows> windows = ReadWindows(op, operand, op.operand(count),
                                                      {kUpdateWindowDims, kInsertedWindowDims, kInputBatchingDims,
                                                       kScatterIndicesBatchingDims, kScatterDimsToOperandDims});
  if (!windows.ok()) return windows.status();
  const DimensionList largest = Interleave(*windows, operand.dimensions);
  Sketch results;
  for (size_t i = 0; i < count; ++i) {
    const Shape& updates = op.operand(count + 1 + i);
    bool fits = updates.rank() == largest.size() && SameDimensions(op.operand(i).dimensions, operand.dimensions);
    for (size_t d = 0; fits && d < largest.size(); ++d) {
      const int64_t size = updates.dimensions[d];
      fits = size == largest[d] || size == kUnboundedSize || largest[d] == kUnboundedSize ||
             (windows->window.contains(d) && size < largest[d]);
    }
    if (!fits)
      return InvalidInput("updates ", WithoutLayout(updates), " do not fit the indices and ",
                          WithoutLayout(op.operand(i)));
    results.elements.push_back(Sketch::Of(op.operand(i)));
  }
  if (absl::Status status = CheckCombiner(op, count + 1, count); !status.ok()) return status;
  return count == 1 ? results.elements.front() : results;
}

}  // namespace hlofuse
