// The matcher for work on all pairs of two long axes that is summed along one, along the other, or along both, as the
// gradient of a kernel matrix or of a potential is. Each pair is visited once, for all the sums.
#pragma once

#include "hlofuse/fusion/native/match.h"

namespace hlofuse::native {

Verdict MatchPairs(const Body& body, const Device& device, Matched& matched);

}  // namespace hlofuse::native
