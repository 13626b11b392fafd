// Removes the transposes that only undo one another, such as those around a call that has its own layouts.
#pragma once

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Makes one transpose, or none, of each two in a row. Arrays must be row-major.
void CancelTransposes(Module& module);

}  // namespace hlofuse
