// An estimate of the device memory that a module needs.
#pragma once

#include "hlofuse/hlo/module.h"

namespace hlofuse {

// The most bytes that are live at once if the instructions run in the order in which they stand. Arguments count
// throughout, and donated ones hold their results. Alignment and fragmentation are left out.
double EstimatePeakMemoryBytes(const Module& module);

}  // namespace hlofuse
