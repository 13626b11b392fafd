#include "hlofuse/fusion/facts/dot.h"

#include <algorithm>

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/tuning.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/float_format.h"

namespace hlofuse {
namespace {

int64_t SizeAlong(const Shape& shape, std::span<const int64_t> dimensions) {
  int64_t size = 1;
  for (const int64_t each : dimensions) size *= shape.size_of(each);
  return size;
}

bool WidensTo(ElementType operand, ElementType sum) {
  if (IsComplex(sum) || IsComplex(operand)) return operand == sum;
  return (IsFloating(sum) ? IsFloating(operand) : IsInteger(sum) && IsInteger(operand)) &&
         BitWidth(operand) <= BitWidth(sum);
}

}  // namespace

int64_t ContractedSize(const Instruction& dot, size_t side, const Shape& operand) {
  return SizeAlong(operand, DotDimensions::Of(dot).contracted[side]);
}

std::optional<size_t> DotOperandDimension(const Instruction& dot, size_t side, const Shape& operand, size_t dimension) {
  const std::span<const int64_t> batch = DotDimensions::Of(dot).batch[side];
  if (dimension < batch.size()) return static_cast<size_t>(batch[dimension]);
  const std::span<const int64_t> contracted = DotDimensions::Of(dot).contracted[side];
  size_t next = side == 0 ? batch.size() : dot.shape().rank() - (operand.rank() - batch.size() - contracted.size());
  for (size_t d = 0; d < operand.rank(); ++d) {
    if (!DimensionSet(batch).contains(d) && !DimensionSet(contracted).contains(d) && next++ == dimension) return d;
  }
  return std::nullopt;
}

ElementType DotAccumulatorType(ElementType result) { return IsNarrowFloat(result) ? ElementType::kF32 : result; }

bool IsSmallProduct(const Shape& lhs, const Shape& rhs, const Shape& result, int64_t contracted_size) {
  double elements = 0;
  for (const Shape* each : {&lhs, &rhs, &result}) {
    if (!IsPlainArray(*each) || each->element_count == 0) return false;
    elements += static_cast<double>(each->element_count);
  }
  const double multiply_adds = static_cast<double>(result.element_count) * static_cast<double>(contracted_size);
  return multiply_adds <= std::max(kTuning.few_multiply_adds, kTuning.multiply_adds_per_element * elements);
}

bool IsSmallDot(InstructionView dot) {
  const Shape& lhs = dot.operand_shape(0);
  const Shape& rhs = dot.operand_shape(1);
  const Shape& result = dot->shape();
  if (!DotDimensions::Of(*dot).Fit(lhs, rhs, result)) return false;
  // An algorithm names the very roundings that it wants.
  if (!IsSmallProduct(lhs, rhs, result, ContractedSize(*dot, 0, lhs)) || !OtherAttribute(*dot, "algorithm").empty())
    return false;
  const ElementType sum = DotAccumulatorType(result.type);
  const int64_t smallest_bytes = std::min({lhs.byte_size, rhs.byte_size, result.byte_size});
  return WidensTo(lhs.type, sum) && WidensTo(rhs.type, sum) &&
         smallest_bytes / SizeAlong(lhs, DotDimensions::Of(*dot).batch[0]) <= kTuning.small_matrix_bytes;
}

}  // namespace hlofuse
