// Checks a constant's value against its shape. The value itself stays text.
#pragma once

#include "hlofuse/hlo/shape.h"
#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {

// Passes the literal at the cursor, and fails where it does not fit `shape`.
void ReadLiteral(Scanner& scanner, const Shape& shape);

}  // namespace hlofuse
