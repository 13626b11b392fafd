#include "hlofuse/fusion/kernel_plan.h"

namespace hlofuse {

std::string_view Name(Emitter emitter) {
  constexpr std::string_view kNames[] = {"loop",
                                         "reduction",
                                         "transpose",
                                         "concatenate",
                                         "in-place-update",
                                         "scatter",
                                         "sort",
                                         "custom",
                                         "triton",
                                         "cudnn",
                                         "resident",
                                         "spread-reduction",
                                         "tile",
                                         "while",
                                         "scan",
                                         "top-k",
                                         "segmented-reduction",
                                         "all-pairs"};
  return kNames[static_cast<size_t>(emitter)];
}

}  // namespace hlofuse
