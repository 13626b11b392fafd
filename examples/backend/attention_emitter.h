// Tells the planner of a kernel for softmax(q k) v. It has none for any part of that, so it claims the whole.
#pragma once

#include "hlofuse/fusion/backend.h"

namespace sample {

void AddAttentionEmitter(hlofuse::Backend& backend);

}  // namespace sample
