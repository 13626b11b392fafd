// The lists in `input_output_alias` and `output_to_operand_aliasing`.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"

namespace hlofuse {

// A path into nested tuples. Empty for the whole value.
using ShapeIndex = absl::InlinedVector<size_t, 2>;

// Part of a result that shares its memory with part of an operand or a parameter.
struct Alias {
  ShapeIndex in_result = {};
  size_t operand = 0;
  ShapeIndex in_operand = {};
};

// `{ {0}: (1, {}, may-alias), ... }`. Stops at the first entry that it cannot read.
std::vector<Alias> ReadAliases(std::string_view text);

}  // namespace hlofuse
