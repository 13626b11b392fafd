#include "hlofuse/hlo/shape_table.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/tiles.h"

namespace hlofuse {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

void AppendArrayText(const ArraySpec& spec, std::span<const int64_t> minor_to_major, std::string& out) {
  out += Name(spec.type);
  out += '[';
  for (size_t d = 0; d < spec.dimensions.size(); ++d) {
    const bool dynamic = (spec.dynamic_dimensions >> d & 1) != 0;
    if (d > 0) out += ',';
    if (dynamic && spec.dimensions[d] == kUnboundedSize) {
      out += '?';
    } else {
      absl::StrAppend(&out, dynamic ? "<=" : "", spec.dimensions[d]);
    }
  }
  out += ']';
  if (minor_to_major.empty() && spec.layout_details.empty()) return;
  absl::StrAppend(&out, "{", absl::StrJoin(minor_to_major, ","), spec.layout_details.empty() ? "" : ":");
  out += spec.layout_details;
  out += '}';
}

int64_t SaturatingAdd(int64_t a, int64_t b) { return a > kLargest - b ? kLargest : a + b; }

}  // namespace

absl::StatusOr<const Shape*> ShapeTable::Array(const ArraySpec& spec, Arena& arena) {
  const size_t rank = spec.dimensions.size();
  if (rank > kMaxRank)
    return absl::InvalidArgumentError(absl::StrCat("rank ", rank, " is over the limit of ", kMaxRank));
  absl::InlinedVector<int64_t, 8> row_major(rank);
  std::iota(row_major.rbegin(), row_major.rend(), 0);
  const std::span<const int64_t> order = spec.minor_to_major.empty() ? row_major : spec.minor_to_major;

  text_.clear();
  AppendArrayText(spec, order, text_);
  if (const Shape* known = Find(text_)) return known;

  if (!IsPermutation(order, rank)) {
    return absl::InvalidArgumentError(absl::StrCat("the layout of ", text_, " is not a permutation of its dimensions"));
  }
  const int64_t bits = std::max(LayoutField(spec.layout_details, "E(").value_or(0), 0);
  const int64_t stored_bits = bits != 0 ? bits : int64_t{8} * ByteWidth(spec.type);
  // Zeros are left out, so that no product of some of the sizes can overflow either.
  int64_t product = 1;
  for (size_t d = 0; d < rank; ++d) {
    const int64_t size = spec.dimensions[d];
    if (size == kUnboundedSize && (spec.dynamic_dimensions >> d & 1) != 0) continue;
    if (size < 0) return absl::InvalidArgumentError(absl::StrCat("dimension ", size, " of ", text_, " is negative"));
    if (__builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product) ||
        product > kLargest / 2 / std::max<int64_t>(stored_bits, 8)) {
      return absl::InvalidArgumentError(absl::StrCat("the size of ", text_, " in bits overflows the limit of 2^62"));
    }
  }

  Shape shape;
  shape.type = spec.type;
  shape.has_default_layout = std::ranges::equal(order, row_major);
  shape.stored_bits = static_cast<uint8_t>(stored_bits);
  shape.memory_space = LayoutField(spec.layout_details, "S(").value_or(0);
  shape.element_count = !shape.is_array() || std::ranges::count(spec.dimensions, 0) > 0 ? 0 : product;
  shape.byte_size = (shape.element_count * stored_bits + 7) / 8;
  shape.dynamic_dimensions = spec.dynamic_dimensions;
  shape.dimensions = arena.Copy(spec.dimensions);
  shape.minor_to_major = arena.Copy(order);
  shape.layout_details = arena.Copy(spec.layout_details);
  const int64_t most_elements = kLargest / 2 / std::max<int64_t>(stored_bits, 8);
  shape.padded_byte_size = (std::min(PaddedElementCount(shape), most_elements) * stored_bits + 7) / 8;
  return Add(shape, arena);
}

const Shape* ShapeTable::Nested(ElementType type, std::span<const Shape* const> elements, Arena& arena) {
  Shape shape;
  shape.type = type;
  text_ = shape.is_tuple() ? "(" : "b(";
  for (size_t i = 0; i < elements.size(); ++i) {
    AppendListSeparator(i, text_);
    text_ += elements[i]->text;
    shape.element_count = SaturatingAdd(shape.element_count, elements[i]->element_count);
    shape.byte_size = SaturatingAdd(shape.byte_size, elements[i]->byte_size);
    shape.padded_byte_size = SaturatingAdd(shape.padded_byte_size, elements[i]->padded_byte_size);
  }
  text_ += ')';
  if (const Shape* known = Find(text_)) return known;
  shape.elements = arena.Copy(elements);
  return Add(shape, arena);
}

const Shape* ShapeTable::Add(Shape shape, Arena& arena) {
  shape.text = arena.Copy(std::string_view(text_));
  const Shape* stored = arena.Copy(std::span<const Shape>(&shape, 1)).data();
  by_text_.emplace(stored->text, stored);
  return stored;
}

}  // namespace hlofuse
