// Interns shapes, and works out the figures that each one caches.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

#include "hlofuse/hlo/arena.h"
#include "hlofuse/hlo/shape.h"

namespace hlofuse {

struct ArraySpec {
  ElementType type = ElementType::kF32;
  std::span<const int64_t> dimensions = {};
  std::span<const int64_t> minor_to_major = {};  // Empty for row-major.
  uint64_t dynamic_dimensions = 0;
  std::string_view layout_details = {};
};

class ShapeTable {
 public:
  // Fails on a negative size, a layout that is no permutation, and a size that overflows.
  absl::StatusOr<const Shape*> Array(const ArraySpec& spec, Arena& arena);
  // `type` is a tuple or a buffer.
  const Shape* Nested(ElementType type, std::span<const Shape* const> elements, Arena& arena);

  // The shape whose canonical text this is, if it has been interned.
  const Shape* Find(std::string_view text) const {
    const auto found = by_text_.find(text);
    return found == by_text_.end() ? nullptr : found->second;
  }

 private:
  const Shape* Add(Shape shape, Arena& arena);

  absl::flat_hash_map<std::string_view, const Shape*> by_text_;
  std::string text_;  // The shape being interned.
};

}  // namespace hlofuse
