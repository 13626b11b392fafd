// Which dimensions of its two operands a dot pairs up. The verifier leaves these unchecked.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/instruction.h"

namespace hlofuse {

// The left operand's lists come first.
struct DotDimensions {
  std::array<std::span<const int64_t>, 2> batch;
  std::array<std::span<const int64_t>, 2> contracted;

  static DotDimensions Of(const Instruction& dot) {
    using enum AttributeKey;
    const Attributes attributes = dot.attributes();
    return {{attributes.List(kLhsBatchDims), attributes.List(kRhsBatchDims)},
            {attributes.List(kLhsContractingDims), attributes.List(kRhsContractingDims)}};
  }

  // A result has the batch dimensions, then what is left of the left operand's, then what is left of the right's.
  bool Fit(const Shape& lhs, const Shape& rhs, const Shape& result) const {
    std::array<DimensionList, 2> paired;
    DimensionList sizes;
    for (const size_t side : {0U, 1U}) {
      const Shape& operand = side == 0 ? lhs : rhs;
      DimensionList both(batch[side].begin(), batch[side].end());
      both.insert(both.end(), contracted[side].begin(), contracted[side].end());
      const std::optional<DimensionSet> used = DimensionSet::Checked(both, operand.rank());
      if (!used || !operand.is_array()) return false;
      for (const int64_t each : both) paired[side].push_back(operand.size_of(each));
      if (side == 0) sizes.assign(paired[0].begin(), paired[0].begin() + std::ssize(batch[0]));
      for (size_t d = 0; d < operand.rank(); ++d) {
        if (!used->contains(d)) sizes.push_back(operand.dimensions[d]);
      }
    }
    return result.is_array() && paired[0] == paired[1] && batch[0].size() == batch[1].size() &&
           std::ranges::equal(sizes, result.dimensions);
  }
};

}  // namespace hlofuse
