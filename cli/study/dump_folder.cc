#include "cli/study/dump_folder.h"

#include <map>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kMaxModulesNamed = 8;
constexpr std::string_view kOptimizedEnding = "gpu_after_optimizations.txt";

std::string_view WithoutLastParts(std::string_view name, int parts) {
  for (int i = 0; i < parts; ++i) name = name.substr(0, name.rfind('.'));
  return name;
}

// A module's own name may hold dots, so the rest is taken off from the end.
std::optional<std::pair<std::string_view, Stage>> ModuleAndStage(std::string_view file) {
  if (file.ends_with(".before_optimizations.txt")) return std::pair(WithoutLastParts(file, 2), Stage::kUnoptimized);
  // NAME.0000.PIPELINE.after_PASS.before_priority-fusion.txt
  if (file.ends_with(".before_priority-fusion.txt")) return std::pair(WithoutLastParts(file, 5), Stage::kPreFusion);
  if (!file.ends_with(kOptimizedEnding)) return std::nullopt;
  // The architecture may hold one too: NAME.sm_9.0a_gpu_after_optimizations.txt
  const std::string_view name = WithoutLastParts(file, 2);
  return std::pair(name.substr(name.rfind('.') + 1).starts_with("sm_") ? WithoutLastParts(name, 1) : name,
                   Stage::kOptimized);
}

absl::Status NoSuchModule(const std::string& wanted, const std::map<std::string, DumpedModule>& modules) {
  std::string names;
  size_t count = 0;
  for (const auto& [name, unused] : modules) {
    if (++count <= kMaxModulesNamed) names += Concat(count == 1 ? "" : ", ", name);
  }
  return InvalidInput("no module's name holds '", Printable(wanted), "'; the folder has ", Printable(names),
                      count > kMaxModulesNamed ? Concat(" and ", count - kMaxModulesNamed, " more") : "");
}

}  // namespace

std::string ArchitectureInFileName(std::string_view file) {
  if (!file.ends_with(kOptimizedEnding)) return "";
  file.remove_suffix(kOptimizedEnding.size());
  const std::string_view last = file.substr(file.rfind('.') + 1);
  if (last.starts_with("gfx")) return std::string(last.substr(0, last.find_first_of("_:")));
  file = WithoutLastParts(file, 1);
  const std::string_view major = file.substr(file.rfind('.') + 1);
  // A letter after the minor number names a set of instructions, and no other GPU.
  const std::string_view minor = last.substr(0, last.find_first_not_of("0123456789"));
  return major.starts_with("sm_") && !minor.empty() ? Concat(major, minor) : "";
}

absl::StatusOr<std::vector<DumpedModule>> ListDumpedModules(const std::string& folder, std::optional<Stage> stage,
                                                            const std::string& wanted) {
  std::error_code error;
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error))
    files.insert(entry.path().filename().string());
  if (error) return absl::UnavailableError(Concat("cannot read '", Printable(folder), "': ", error.message()));

  const std::filesystem::path root(folder);
  std::map<std::string, DumpedModule> modules;
  std::map<std::string, std::string> architectures;  // By module.
  for (const std::string& file : files) {
    const auto found = ModuleAndStage(file);
    // An archive made on a Mac has a hidden `._NAME` beside each file.
    if (!found || file.starts_with('.')) continue;
    const std::string name(found->first);
    if (std::string named = ArchitectureInFileName(file); !named.empty()) architectures[name] = std::move(named);
    if (stage && found->second != *stage) continue;
    const std::string config = name + ".gpu_target_config.pbtxt";
    const DumpedModule dumped{name, root / file, found->second, files.contains(config) ? root / config : ""};
    DumpedModule& kept = modules.try_emplace(name, dumped).first->second;
    if (dumped.stage > kept.stage) kept = dumped;
  }
  if (modules.empty()) {
    return InvalidInput("the folder '", Printable(folder), "' has no ", stage ? Concat(Name(*stage), " ") : "",
                        "module that XLA dumped as text; name a file, or run with XLA_FLAGS=\"--xla_dump_to=DIR "
                        "--xla_dump_hlo_as_text",
                        stage == Stage::kPreFusion ? " --xla_dump_hlo_pass_re=priority-fusion\"" : "\"");
  }
  for (auto& [name, dumped] : modules) {
    if (architectures.empty()) break;
    dumped.architecture = architectures.contains(name) ? architectures[name] : architectures.begin()->second;
  }
  if (const auto exact = modules.find(wanted); exact != modules.end()) return std::vector{exact->second};
  std::vector<DumpedModule> chosen;
  for (const auto& [name, dumped] : modules) {
    if (name.find(wanted) != std::string::npos) chosen.push_back(dumped);
  }
  if (chosen.empty()) return NoSuchModule(wanted, modules);
  return chosen;
}

}  // namespace hlofuse::cli
