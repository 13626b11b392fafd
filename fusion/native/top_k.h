// The matcher for a kernel that sorts long rows and keeps only the head of each.
#pragma once

#include "hlofuse/fusion/native/match.h"

namespace hlofuse::native {

// For a body that has a sort. Each result must be a slice of it.
Verdict MatchTopK(const Body& body, const Device& device, Matched& matched);

}  // namespace hlofuse::native
