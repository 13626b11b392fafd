// Runs a module's kernels on the host, and holds them to the interpreter.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hlofuse/emitters/host.h"
#include "hlofuse/fusion/device.h"
#include "hlofuse/hlo/interpreter.h"

namespace hlofuse {

// Floats lie between -1 and 1. Integers are small, and some are negative, so that as indices they are often in range.
Arrays RandomArguments(const Module& module, uint32_t seed);

// An H100 but for its instructions: 75 stands for sm_75.
Device DeviceOfCapability(int capability);

// Each kernel is launched `repeats` times in a row. Throws if anything fails.
Arrays RunOnHost(const Module& module, const Device& device, const Arrays& arguments, const HostOptions& options = {},
                 int repeats = 1, bool dynamic_shared_memory = false);

// The first difference in words, or nothing. Any two NaNs are equal, and so are the two zeros unless `ulps` is 0. Two
// floats may differ by `ulps` of the larger, and also by that many of the array's largest, if `by_largest`.
struct Tolerance {
  double ulps = 0;
  bool by_largest = false;
};
std::string FirstDifference(const Arrays& expected, const Arrays& found, Tolerance tolerance = {});

}  // namespace hlofuse
