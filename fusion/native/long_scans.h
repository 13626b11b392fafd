// The matcher for a kernel that does a whole tree of running totals in one pass over memory.
#pragma once

#include "hlofuse/fusion/native/match.h"

namespace hlofuse::native {

// The body may also hold elementwise work before the tree and after it.
Verdict MatchLongScan(const Body& body, const Device& device, Matched& matched);

}  // namespace hlofuse::native
