// Outlining as the commands run it.
#pragma once

#include "hlofuse/hlo/module.h"

namespace hlofuse::cli {

// Runs OutlineCalls, and writes a note to standard error for the first few calls that stay inline.
void OutlineAndSayWhyNot(Module& module);

}  // namespace hlofuse::cli
