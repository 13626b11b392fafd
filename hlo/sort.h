// What the verifier leaves unchecked of a sort.
#pragma once

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/instruction_view.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse {

// Whether it has one dimension, arrays of one size, and a comparator that takes two scalars of each and gives a pred.
inline bool IsWellFormedSort(InstructionView sort) {
  const auto results = ArrayShapes(sort->shape());
  if (results.empty() || results.size() != sort->operands().size() || !sort->to_apply()) return false;
  const Computation& comparator = sort.module()[sort->to_apply()];
  if (sort->dimensions().size() != 1 || !DimensionSet::Checked(sort->dimensions(), results.front()->rank()) ||
      comparator.parameters.size() != 2 * results.size() || comparator.result_shape().type != ElementType::kPred) {
    return false;
  }
  for (size_t at = 0; at < comparator.parameters.size(); ++at) {
    const Shape& array = sort.operand_shape(at / 2);
    const Shape& scalar = comparator[comparator.parameters[at]].shape();
    if (!Compatible(array, *results[at / 2]) || !SameDimensions(array.dimensions, results.front()->dimensions) ||
        scalar.type != array.type || scalar.rank() > 0)
      return false;
  }
  return true;
}

}  // namespace hlofuse
