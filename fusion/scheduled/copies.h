// XLA removes some copies only after the point at which it hands a module out. Those must not be priced as work that
// it would do, nor be made part of a kernel.
#pragma once

#include "hlofuse/fusion/scheduled/buffers.h"

namespace hlofuse::scheduled {

// Removes each copy whose two buffers are never in use at once, and returns whether there was any. `buffers` is of the
// module as it was.
bool RemoveNeedlessCopies(Module& module, Buffers buffers);

}  // namespace hlofuse::scheduled
