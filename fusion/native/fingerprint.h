// Text that is equal for kernels that differ only in names and metadata, and so can share their code.
#pragma once

#include <string>

#include "hlofuse/fusion/native/blueprint.h"

namespace hlofuse::native {

std::string Fingerprint(const Lowering& lowering);

// Those that say what an op computes, but for its callee.
void AppendAttributes(const Instruction& op, std::string& out);

}  // namespace hlofuse::native
