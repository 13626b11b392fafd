// A constant's elements as the bytes that a kernel reads.
#pragma once

#include <span>
#include <string>

#include "hlofuse/emitters/launch/array_layout.h"
#include "hlofuse/hlo/element.h"

namespace hlofuse::emit {

launch::ArrayLayout LayoutOf(const Shape& shape);

// The elements are in row-major order, or one stands for them all.
std::string PackElements(const Shape& shape, std::span<const Element> elements);

}  // namespace hlofuse::emit
