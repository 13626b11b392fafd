// Tells the planner of a matrix multiply kernel that applies elementwise ops to each tile before it stores it.
#pragma once

#include "hlofuse/fusion/backend.h"

namespace sample {

hlofuse::Backend BackendWithMatmulEmitter();

}  // namespace sample
