// A tuple as the flat list of its arrays, which is how memory holds it.
#pragma once

#include <cstddef>

#include "absl/container/inlined_vector.h"

#include "hlofuse/hlo/shape.h"

namespace hlofuse {

// Depth first. Tokens are left out.
inline absl::InlinedVector<const Shape*, 2> ArrayShapes(const Shape& shape) {
  if (shape.is_array()) return {&shape};
  absl::InlinedVector<const Shape*, 2> arrays;
  for (const Shape* element : shape.elements) {
    for (const Shape* each : ArrayShapes(*element)) arrays.push_back(each);
  }
  return arrays;
}

// The number of arrays that come before a tuple's element.
inline size_t FirstArrayOfElement(const Shape& tuple, size_t index) {
  size_t count = 0;
  for (const Shape* each : tuple.elements.first(index)) count += each->is_array() ? 1 : ArrayShapes(*each).size();
  return count;
}

}  // namespace hlofuse
