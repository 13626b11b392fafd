// Checks a constant's value against its shape. The value itself stays text.
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"

#include "hlofuse/hlo/shape.h"
#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {

using ElementTextVisitor = absl::FunctionRef<void(std::string_view real, std::string_view imaginary)>;

// Passes the literal at the cursor, and fails where it does not fit `shape`.
void ReadLiteral(
    Scanner& scanner, const Shape& shape, ElementTextVisitor visit = [](std::string_view, std::string_view) {});

}  // namespace hlofuse
