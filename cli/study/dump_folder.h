// Finds the modules in a folder that XLA wrote under --xla_dump_to.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/fusion/prepare.h"

namespace hlofuse::cli {

struct DumpedModule {
  std::string name;  // `module_0012.jit_step`
  std::filesystem::path file;
  Stage stage;
  std::filesystem::path target_config;  // Empty if there is none.
  std::string architecture = {};        // From the name of its optimized file, or of any other module's; or empty.
};

// `sm_80` for NAME.sm_8.0_gpu_after_optimizations.txt, and likewise `gfx942`. Empty if the name holds none.
std::string ArchitectureInFileName(std::string_view file);

// Each module whose name holds `wanted`, at the given stage or else at its latest. Having none is an error.
absl::StatusOr<std::vector<DumpedModule>> ListDumpedModules(const std::string& folder, std::optional<Stage> stage,
                                                            const std::string& wanted);

}  // namespace hlofuse::cli
