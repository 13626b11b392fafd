// How an array lies in a kernel's buffer, and the way between that and the order in which users hold it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hlofuse/hlo/element_type.h"

namespace hlofuse::launch {

struct ArrayLayout {
  ElementType type = ElementType::kF32;
  std::vector<int64_t> dimensions;
  std::vector<int64_t> minor_to_major;
  int stored_bits = 32;  // Fewer than 8 if elements share bytes, the first in the lowest bits.

  // The rest may be asked only if it is.
  bool is_valid() const;
  int64_t element_count() const;
  int64_t byte_size() const { return (element_count() * stored_bits + 7) / 8; }
};

// A row-major array has ByteWidth(type) bytes for each element. A narrower integer is extended to its byte.
std::string ToMemory(const ArrayLayout& layout, std::string_view row_major);
std::string ToRowMajor(const ArrayLayout& layout, std::string_view memory);

}  // namespace hlofuse::launch
