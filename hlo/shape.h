// The type of a value: an array with a layout, a tuple, or a token.
//
// A module interns its shapes, so two are equal, layout included, exactly when they have the same address.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "hlofuse/hlo/element_type.h"

namespace hlofuse {

// The size of a dimension written `?`.
inline constexpr int64_t kUnboundedSize = -1;

struct Shape {
  ElementType type = ElementType::kTuple;
  bool has_default_layout = true;  // Row-major, whatever the tiles.
  uint8_t stored_bits = 0;         // Of an element. Narrow ones take a byte unless the layout packs them with E(n).
  int32_t memory_space = 0;
  int64_t element_count = 0;        // Summed over a tuple's arrays. Dynamic dimensions count at their bounds.
  int64_t byte_size = 0;            // Likewise, and without the padding of tiles.
  uint64_t dynamic_dimensions = 0;  // Bit d is set if dimension d is written `<=N` or `?`.
  std::span<const int64_t> dimensions;
  std::span<const int64_t> minor_to_major;
  std::span<const Shape* const> elements;  // Of a tuple; a buffer has one.
  std::string_view layout_details;         // What follows the layout's colon: tiles, element size, memory space.
  std::string_view text;                   // As XLA prints it, with the layout.
  int64_t padded_byte_size = 0;            // What it takes in memory: with the padding of tiles.

  bool is_array() const { return Family(type) != TypeFamily::kOther; }
  bool is_tuple() const { return type == ElementType::kTuple; }
  size_t rank() const { return dimensions.size(); }
  // The dimension that is `position` places from the most minor one in memory.
  size_t dimension_at(size_t position) const { return static_cast<size_t>(minor_to_major[position]); }
  int64_t size_of(int64_t dimension) const { return dimensions[static_cast<size_t>(dimension)]; }
  // The shape itself, or a tuple's first array: the results of a variadic op share their dimensions.
  const Shape& first_array() const { return elements.empty() ? *this : elements.front()->first_array(); }
};

// Appends the shape as it stands in a computation's signature.
void AppendWithoutLayout(const Shape& shape, std::string& out);
std::string WithoutLayout(const Shape& shape);

// Appends what XLA writes before the item at `index` of a list: a comma, and a counter every five items.
void AppendListSeparator(size_t index, std::string& out);

// Equal sizes. A dimension of unknown size matches any.
bool SameDimensions(std::span<const int64_t> a, std::span<const int64_t> b);

// Equal structure, element types and sizes, in any layout.
bool Compatible(const Shape& a, const Shape& b);

// The number of shapes in this one, counting itself.
int64_t SubshapeCount(const Shape& shape);

}  // namespace hlofuse
