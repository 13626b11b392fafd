// Small conveniences for tests that start from text.
#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "hlofuse/fusion/target.h"
#include "hlofuse/hlo/instruction_view.h"
#include "hlofuse/hlo/parser.h"

namespace hlofuse {

inline std::filesystem::path SourcePath(std::string_view relative) {
  return std::filesystem::path(HLOFUSE_SOURCE_DIR) / relative;
}

inline std::string ReadText(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  return (std::ostringstream() << file.rdbuf()).str();
}

inline Module ParseOrThrow(std::string text) { return Parse(std::move(text)).value(); }

inline Target H100() { return Target::Xla(FindDevice("h100-sxm").value()); }

inline Target NativeH100() { return Target::Native(H100().device()); }

// Callers are searched before their callees.
inline InstructionView Named(const Module& module, std::string_view name) {
  for (const ComputationId computation : module.computations() | std::views::reverse) {
    for (const InstructionId id : module[computation].ids()) {
      if (module[computation][id].name() == name) return {module, {computation, id}};
    }
  }
  throw std::runtime_error("no instruction is named " + std::string(name));
}

}  // namespace hlofuse
