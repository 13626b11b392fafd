#include "hlofuse/hlo/shape.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace hlofuse {

void AppendListSeparator(size_t index, std::string& out) {
  if (index == 0) return;
  out += ", ";
  if (index % 5 == 0) absl::StrAppend(&out, "/*index=", index, "*/");
}

void AppendWithoutLayout(const Shape& shape, std::string& out) {
  if (shape.is_tuple() || shape.type == ElementType::kBuffer) {
    out += shape.is_tuple() ? "(" : "b(";
    for (size_t i = 0; i < shape.elements.size(); ++i) {
      AppendListSeparator(i, out);
      AppendWithoutLayout(*shape.elements[i], out);
    }
    out += ')';
  } else {
    out += shape.text.substr(0, shape.text.find(']') + 1);
  }
}

std::string WithoutLayout(const Shape& shape) {
  std::string text;
  AppendWithoutLayout(shape, text);
  return text;
}

bool SameDimensions(std::span<const int64_t> a, std::span<const int64_t> b) {
  return std::ranges::equal(a, b,
                            [](int64_t x, int64_t y) { return x == y || x == kUnboundedSize || y == kUnboundedSize; });
}

bool Compatible(const Shape& a, const Shape& b) {
  return &a == &b || (a.type == b.type && SameDimensions(a.dimensions, b.dimensions) &&
                      std::ranges::equal(a.elements, b.elements,
                                         [](const Shape* x, const Shape* y) { return Compatible(*x, *y); }));
}

int64_t SubshapeCount(const Shape& shape) {
  int64_t count = 1;
  for (const Shape* element : shape.elements) count += SubshapeCount(*element);
  return count;
}

}  // namespace hlofuse
