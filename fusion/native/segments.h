// The matcher for a segmented reduction: scatters of scalars whose indices are sorted, so that each element of the
// result has one run of the updates. Such a kernel needs no atomics, and holds the scatters' fills and their users.
#pragma once

#include "hlofuse/fusion/native/match.h"

namespace hlofuse::native {

// For a body that has a scatter.
Verdict MatchSegments(const Body& body, const Device& device, Matched& matched);

}  // namespace hlofuse::native
