#include "cli/study/study.h"

#include <algorithm>
#include <filesystem>
#include <tuple>
#include <utility>

#include "cli/input.h"
#include "cli/study/dump_folder.h"
#include "cli/study/preparation.h"
#include "cli/terminal.h"
#include "hlofuse/fusion/device/catalogue.h"
#include "hlofuse/fusion/step/sharding/partition.h"
#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {
namespace {

absl::StatusOr<Study> StudyFile(const Options& options) {
  absl::StatusOr<Input> input = LoadInput(options);
  if (!input.ok()) return input.status();
  Stage stage = StageOf(*input, options);
  if (!options.stage && sharding::AwaitsPartitioning(input->module)) stage = Stage::kUnoptimized;
  // A compiled module may have no fusion to show for it.
  if (!options.stage && !options.profile.empty() &&
      input->module.header().attributes.Integer(AttributeKey::kIsScheduled) != 0)
    stage = Stage::kOptimized;
  Study study{input->module, std::move(input->module), std::move(input->target), stage};
  study.planned = stage != Stage::kOptimized;
  study.planning = options.planning;
  if (study.planned) {
    absl::StatusOr<std::vector<std::string>> notes = PrepareForPricing(study.module, stage, study.target);
    if (!notes.ok()) return notes.status();
    study.notes = *std::move(notes);
    absl::StatusOr<Module> fused = Fuse(std::move(study.module), study.target, options.planning);
    if (!fused.ok()) return fused.status();
    study.module = *std::move(fused);
  }
  study.Price();
  if (std::ranges::any_of(study.list.kernels, [](const Kernel& each) { return each.runs >= kMaxRuns; }))
    study.notes.push_back(Concat("a kernel's runs are counted only up to ", kMaxRuns, ", so the totals are too low"));
  return study;
}

// For a dump that says no more of its device than the architecture.
absl::StatusOr<Study> StudyFileFor(const std::string& architecture, Options options) {
  if (options.device_given || architecture.empty()) return StudyFile(options);
  const std::string_view typical = TypicalDeviceId(architecture);
  if (!typical.empty()) options.device = typical;
  absl::StatusOr<Study> study = StudyFile(options);
  if (!study.ok()) return study;
  const bool is_known = study->target.device().architecture == architecture;
  study->notes.push_back(Concat("dumped for ", architecture, is_known ? "" : ", which the catalogue lacks",
                                ", so took ", options.device, "; name yours with --device"));
  return study;
}

absl::StatusOr<Study> StudyDumped(const DumpedModule& dumped, Options options) {
  const bool takes_config = !options.device_given && !dumped.target_config.empty();
  options.input = dumped.file.string();
  options.stage = dumped.stage;
  if (takes_config) options.device = dumped.target_config.string();
  absl::StatusOr<Study> study = StudyFileFor(takes_config ? "" : dumped.architecture, options);
  if (!study.ok()) return study;
  study->notes.insert(study->notes.begin(), Concat("took ", dumped.file.filename().string()));
  if (takes_config) {
    study->notes.push_back(Concat("took the device from ", dumped.target_config.filename().string()));
  } else if (!options.device_given && dumped.architecture.empty()) {
    study->notes.emplace_back("the dump has no target config, so the device is the default; name yours with --device");
  }
  return study;
}

// Each module is read, and the costliest kept. One that cannot be read is listed with its error.
absl::StatusOr<Study> StudyFolder(const Options& options) {
  const absl::StatusOr<std::vector<DumpedModule>> modules =
      ListDumpedModules(options.input, options.stage, options.module);
  if (!modules.ok()) return modules.status();
  absl::StatusOr<Study> best;
  std::vector<FolderEntry> entries;
  size_t taken = 0;
  Progress progress(modules->size());
  for (const DumpedModule& each : *modules) {
    progress.Show(entries.size(), each.name);
    FolderEntry& entry = entries.emplace_back();
    entry.name = each.name;
    entry.file = each.file.filename().string();
    absl::StatusOr<Study> study = StudyDumped(each, options);
    if (study.ok()) {
      entry.totals = study->totals();
    } else {
      const std::string message(study.status().message());
      entry.error = message.substr(0, message.find('\n'));
    }
    if (entries.size() == 1 || (study.ok() && (!best.ok() || entry.totals->step_us > entries[taken].totals->step_us))) {
      best = std::move(study);
      taken = entries.size() - 1;
    }
  }
  if (!best.ok()) return best;
  entries[taken].taken = true;
  // Those with an error come first, so that a short list still shows them.
  std::ranges::sort(entries, {}, [](const FolderEntry& each) {
    return std::tuple(!each.taken, each.totals.has_value(), each.totals ? -each.totals->step_us : 0, each.name);
  });
  if (entries.size() > 1)
    best->notes.front() += Concat(", the costliest of ", entries.size(), "; --module picks another");
  best->folder = std::move(entries);
  return best;
}

}  // namespace

void Totals::Add(const Kernel& kernel) {
  ++kernels;
  launches += kernel.runs;
  bytes += kernel.runs * kernel.cost.bytes();
  time_us += TotalUs(kernel);
  step_us += TotalUs(kernel);
  launching_us += kernel.runs * 1e-6 * static_cast<double>(kernel.cost.launch_ps);
}

void Totals::Add(const LibraryCall& call) {
  ++library_calls;
  step_us += call.runs * call.exposed_us;
}

Totals AddUp(const KernelList& list, const StepEstimate& step) {
  Totals totals{.library_calls = list.library_calls.size()};
  for (const Kernel& each : list.kernels) {
    totals.Add(each);
    if (!step.custom_kernels.contains(each.instruction)) totals.fusible_us += TotalUs(each);
  }
  totals.step_us = step.time_us();
  return totals;
}

Totals TotalsOf(const Module& module, const Target& target) {
  const KernelList list = ListKernels(module, target);
  return AddUp(list, PriceStep(module, target.device(), list));
}

void Study::Price() {
  list = ListKernels(module, target);
  step = PriceStep(module, target.device(), list);
}

void SortCostliestFirst(std::vector<const Kernel*>& kernels) {
  std::ranges::sort(kernels, {}, [](const Kernel* each) { return std::pair(-TotalUs(*each), each->instruction); });
}

absl::StatusOr<Study> LoadStudy(const Options& options) {
  std::error_code unknown;
  if (options.input != "-" && std::filesystem::is_directory(options.input, unknown)) return StudyFolder(options);
  if (!options.module.empty()) return InvalidInput("--module picks from a dump folder, and the input is not a folder");
  return StudyFileFor(ArchitectureInFileName(std::filesystem::path(options.input).filename().string()), options);
}

std::string DescribeModule(const Study& study) {
  return Concat(study.module.header().name, " (", Name(study.stage), ", ",
                study.planned ? "fused by hlofuse" : "taken as it stands",
                study.target.emitters() == Emitters::kNative ? ", for native emitters)" : ")");
}

}  // namespace hlofuse::cli
