#include "hlofuse/emitters/xla_module.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"

#include "hlofuse/emitters/compile.h"
#include "hlofuse/emitters/layout_check.h"
#include "hlofuse/hlo/distinct.h"
#include "hlofuse/hlo/passes/rewriter.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::emit {
namespace {

// An MLIR dictionary. XLA finds its end by counting braces, and knows to pass over those in strings.
std::string BackendConfig(const XlaModule::Kernel& kernel, const KernelPlan& plan) {
  const std::string data =
      absl::StrReplaceAll(kernel.code, {{"\\", "\\\\"}, {"\"", "\\22"}, {"\n", "\\0A"}, {"\t", " "}});
  return Concat("backend_config={name = \"", kernel.symbol, "\", kernel_type = \"ptx\", kernel_data = \"", data,
                "\", grid_x = ", plan.block_count(), ", grid_y = 1, grid_z = 1, block_x = ", plan.threads_per_block,
                ", block_y = 1, block_z = 1, shared_mem_bytes = ", DynamicSharedBytes(plan), "}");
}

void AddBackendConfigs(XlaModule& result) {
  Module& module = result.replanned.module;
  std::vector<std::string_view> configs(result.kernels.size());
  absl::flat_hash_map<std::string_view, std::string_view> config_of_call;
  std::vector<ComputationId> computations;
  for (const scheduled::Call& call : result.replanned.calls) {
    const size_t kernel = result.kernel_of_call[computations.size()];
    if (configs[kernel].empty())
      configs[kernel] = module.arena().Copy(BackendConfig(result.kernels[kernel], call.launch.plan));
    config_of_call[call.name] = configs[kernel];
    computations.push_back(call.computation);
  }
  SortDistinct(computations);
  for (const ComputationId id : computations) {
    EditInstructions(module, id, [&](Instruction& each) {
      const auto config = config_of_call.find(each.name());
      if (config == config_of_call.end()) return;
      std::vector<Attribute> attributes(each.attributes().begin(), each.attributes().end());
      attributes.emplace_back(AttributeKey::kBackendConfig, config->second);
      each.set_attributes(module.arena().Copy<Attribute>(attributes));
    });
  }
}

}  // namespace

absl::StatusOr<XlaModule> EmitXlaModule(const Module& module, const Device& device, const EmitOptions& options) {
  const absl::StatusOr<Architecture> architecture = ArchitectureOf(device);
  if (!architecture.ok()) return architecture.status();
  absl::StatusOr<scheduled::Replanned> replanned = scheduled::Replan(module, WithSharedMemory(device, true));
  if (!replanned.ok()) return replanned.status();
  if (absl::Status status = CheckDeclaredLayouts(module); !status.ok()) return status;

  XlaModule result{*std::move(replanned), {}, {}};
  std::vector<KernelSource> sources;
  absl::flat_hash_map<std::string_view, size_t> kernel_of_fingerprint;
  for (const scheduled::Call& call : result.replanned.calls) {
    const auto [found, is_new] = kernel_of_fingerprint.try_emplace(call.fingerprint, sources.size());
    result.kernel_of_call.push_back(found->second);
    if (is_new)
      sources.push_back({call.launch.plan, SymbolFor(call.name.substr(0, call.name.rfind('.')), call.fingerprint),
                         call.launch.counter_sets});
  }
  absl::StatusOr<std::vector<std::string>> code = Compile(sources, *architecture, options);
  if (!code.ok()) return code.status();
  for (size_t at = 0; at < sources.size(); ++at) result.kernels.push_back({sources[at].symbol, std::move((*code)[at])});
  AddBackendConfigs(result);
  return result;
}

}  // namespace hlofuse::emit
