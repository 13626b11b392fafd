#include "hlofuse/emitters/emit.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

#include "hlofuse/emitters/compile.h"
#include "hlofuse/emitters/layout_check.h"
#include "hlofuse/emitters/steps.h"
#include "hlofuse/fusion/native/fingerprint.h"
#include "hlofuse/fusion/native/kernel_matcher.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

constexpr size_t kLongestFileStem = 200;
// Code is made under this name, so that equal kernels can share it.
constexpr char kPlaceholderSymbol[] = "hlofuse_unnamed_kernel";

class ProgramEmitter {
 public:
  ProgramEmitter(const Module& module, const Device& device, emit::Architecture architecture,
                 const EmitOptions& options)
      : module_(module), architecture_(std::move(architecture)), options_(options), matcher_(module, device) {
    program_.manifest = {
        .module = std::string(module.header().name), .device = device.id, .architecture = architecture_.name};
  }

  absl::StatusOr<launch::Program> Run() && {
    IdVector<InstructionId, size_t> entry_kernels(module_[module_.entry()].size(), emit::kNoKernel);
    for (const Launcher& launcher : FindLaunchers(module_)) {
      for (const InstructionId id : module_[launcher.computation].ids()) {
        const InstructionView instruction(module_, {launcher.computation, id});
        if (!matcher_.NeedsKernel(instruction)) continue;
        if (launcher.computation == module_.entry()) entry_kernels[id] = job_of_kernel_.size();
        if (absl::Status status = AddKernel(instruction); !status.ok()) return status;
      }
    }
    emit::AddSteps(module_, entry_kernels, program_);
    const absl::StatusOr<std::vector<std::string>> code = emit::Compile(jobs_, architecture_, options_);
    if (!code.ok()) return code.status();
    for (size_t at = 0; at < job_of_kernel_.size(); ++at) {
      const launch::KernelEntry& kernel = program_.manifest.kernels[at];
      program_.files[kernel.file] =
          absl::StrReplaceAll((*code)[job_of_kernel_[at]], {{kPlaceholderSymbol, kernel.symbol}});
    }
    return std::move(program_);
  }

 private:
  std::string FreshStem(std::string_view name) {
    std::string stem(name.substr(0, kLongestFileStem));
    std::ranges::replace_if(stem, [](unsigned char each) { return !absl::ascii_isalnum(each); }, '_');
    while (!stems_.insert(stem).second) stem += Concat("_", stems_.size());
    return stem;
  }

  absl::Status AddKernel(InstructionView instruction) {
    native::Matched matched;
    if (absl::Status status = matcher_.Lower(instruction, matched); !status.ok()) return status;
    const KernelPlan& plan = matched.plan;
    const native::Lowering& lowering = *plan.lowering;
    if (absl::Status status = emit::CheckResultLayouts(*instruction, lowering.body); !status.ok()) return status;
    const std::string stem = FreshStem(instruction->name());
    launch::KernelEntry entry{.instruction = std::string(instruction->name()),
                              .symbol = "hlo_" + stem,
                              .file = stem + (options_.format == CodeFormat::kPtx ? ".ptx" : ".ll"),
                              .emitter = std::string(Name(plan.emitter())),
                              .blocks = plan.block_count(),
                              .threads = plan.threads_per_block,
                              .shared_memory_bytes = plan.shared_memory_bytes - emit::DynamicSharedBytes(plan),
                              .scratch_bytes = plan.scratch_bytes,
                              .input_count = lowering.body.arguments().size(),
                              .result_count = lowering.body.results().size(),
                              .bytes = matched.cost.bytes(),
                              .time_us = matched.cost.time_us()};
    if (const int64_t dynamic = emit::DynamicSharedBytes(plan); dynamic > 0)
      entry.dynamic_shared_memory_bytes = dynamic;
    for (size_t result = 0; result < entry.result_count; ++result) {
      if (const native::OpId input = lowering.blueprint.overwritten[result])
        entry.in_place.push_back({result, lowering.body[input].number});
    }
    program_.manifest.kernels.push_back(std::move(entry));

    const auto [found, is_new] = job_of_fingerprint_.try_emplace(native::Fingerprint(lowering), jobs_.size());
    job_of_kernel_.push_back(found->second);
    if (is_new) jobs_.push_back({std::move(matched.plan), kPlaceholderSymbol});
    return absl::OkStatus();
  }

  const Module& module_;
  emit::Architecture architecture_;
  const EmitOptions& options_;
  native::KernelMatcher matcher_;
  launch::Program program_;
  std::vector<emit::KernelSource> jobs_;
  std::vector<size_t> job_of_kernel_;
  absl::flat_hash_map<std::string, size_t> job_of_fingerprint_;
  absl::flat_hash_set<std::string> stems_;
};

}  // namespace

absl::StatusOr<launch::Program> Emit(const Module& module, const Device& device, const EmitOptions& options) {
  absl::StatusOr<emit::Architecture> architecture = emit::ArchitectureOf(device);
  if (!architecture.ok()) return architecture.status();
  if (absl::Status status = emit::CheckLayouts(module); !status.ok()) return status;
  const Device limited = emit::WithSharedMemory(device, options.dynamic_shared_memory);
  return ProgramEmitter(module, limited, *std::move(architecture), options).Run();
}

}  // namespace hlofuse
