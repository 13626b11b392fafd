// Reads shapes from text.
#pragma once

#include <vector>

#include "hlofuse/hlo/module.h"
#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {

// Whether the next token starts a shape, and not a name or an opcode.
bool AtShape(Scanner& scanner);

// Null if the scanner fails. An array written without a layout is row-major.
const Shape* ReadShape(Scanner& scanner, Module& module);

}  // namespace hlofuse
