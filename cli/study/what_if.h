// Plans the same program again: with pairs forced or forbidden, for another target, or afresh.
#pragma once

#include "cli/study/study.h"

namespace hlofuse::cli {

// Replaces the study's kernels by those under the options' forced and forbidden pairs, if there are any. The plan
// without them becomes an alternative.
absl::Status ApplyConstraints(Study& study, const Options& options);

// Adds hlofuse's own plan if the kernels are another's, and each comparison that the options ask for.
absl::Status AddAlternatives(Study& study, const Options& options);

}  // namespace hlofuse::cli
