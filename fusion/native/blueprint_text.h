// A blueprint as a few lines of text, for people and for the file tests. docs/emitters.md explains them.
#pragma once

#include <string>

#include "absl/status/statusor.h"

#include "hlofuse/fusion/device.h"
#include "hlofuse/fusion/native/blueprint.h"

namespace hlofuse::native {

// The plan must have its lowering.
std::string PrintBlueprint(const KernelPlan& plan);

// Of each kernel that the emitters would make of the module as it stands, under its name. Each is verified.
absl::StatusOr<std::string> PrintBlueprints(const Module& module, const Device& device);

}  // namespace hlofuse::native
