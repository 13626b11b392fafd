// Judges a fused module from its instructions alone, without the planner's graph or summaries.
#pragma once

#include <string>
#include <vector>

#include "hlofuse/fusion/device.h"
#include "hlofuse/hlo/module.h"

namespace hlofuse {

// Each way in which `after` computes something else than `before`, or loses a side effect or a control edge.
std::vector<std::string> FindChanges(const Module& before, const Module& after);

// Each fusion of the entry that breaks a rule of XLA's emitters, and is not marked as being for ours.
std::vector<std::string> FindIllegalFusions(const Module& module, const Device& device);

}  // namespace hlofuse
