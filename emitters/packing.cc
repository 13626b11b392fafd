#include "hlofuse/emitters/packing.h"

#include <cstring>

namespace hlofuse::emit {

launch::ArrayLayout LayoutOf(const Shape& shape) {
  return {shape.type,
          {shape.dimensions.begin(), shape.dimensions.end()},
          {shape.minor_to_major.begin(), shape.minor_to_major.end()},
          shape.stored_bits};
}

std::string PackElements(const Shape& shape, std::span<const Element> elements) {
  const auto width = static_cast<size_t>(ByteWidth(shape.type));
  const auto part_width = static_cast<size_t>(ByteWidth(PartType(shape.type)));
  std::string row_major(static_cast<size_t>(shape.element_count) * width, '\0');
  for (size_t at = 0; at < static_cast<size_t>(shape.element_count); ++at) {
    const Element& each = elements[elements.size() == 1 ? 0 : at];
    std::memcpy(&row_major[at * width], &each.bits, part_width);
    if (part_width < width) std::memcpy(&row_major[at * width + part_width], &each.imaginary_bits, part_width);
  }
  return launch::ToMemory(LayoutOf(shape), row_major);
}

}  // namespace hlofuse::emit
