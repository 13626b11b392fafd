// Pairs the kernels of two modules by what they compute and where that came from, since their names mean nothing.
#pragma once

#include <vector>

#include "cli/study/study.h"

namespace hlofuse::cli {

// Kernels of the old module, and those that do their work in the new one. Either list may be empty.
struct Counterparts {
  std::vector<const Kernel*> before;
  std::vector<const Kernel*> after;
  bool same_ops = false;  // One kernel on each side, with the same ops on the same shapes.
};

// Each kernel of either module is in exactly one.
std::vector<Counterparts> PairKernels(const Study& before, const Study& after);

}  // namespace hlofuse::cli
