// Counts the bytes that the program holds on the heap, by replacing operator new.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace hlofuse {

// The most that `work` adds to the heap at any one time. It must not start a thread.
size_t PeakHeapGrowth(absl::FunctionRef<void()> work);

}  // namespace hlofuse
