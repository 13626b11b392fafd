#include "hlofuse/emitters/compile.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <utility>

#include "llvm/Support/xxhash.h"

#include "hlofuse/emitters/kernel/kernel.h"
#include "hlofuse/emitters/ptx.h"
#include "hlofuse/fusion/native/blueprint_verifier.h"
#include "hlofuse/fusion/native/match.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::emit {

absl::StatusOr<Architecture> ArchitectureOf(const Device& device) {
  const int capability = device.compute_capability;
  if (capability < 75 || device.warp_size != 32)
    return InvalidInput("cannot emit for '", device.id, "': the emitters are for NVIDIA GPUs from sm_75 on");
  if (absl::Status status = CheckCanPlanFor(device); !status.ok()) return status;
  // No kernel has an instruction that needs an `a` target, whose PTX no later GPU's driver would compile.
  constexpr int kTargets[] = {75, 80, 86, 87, 89, 90};
  return Architecture{Concat("sm_", *(std::ranges::upper_bound(kTargets, capability) - 1)),
                      capability >= 89 ? "+ptx81" : "+ptx78"};
}

Device WithSharedMemory(Device device, bool may_be_dynamic) {
  int64_t& bytes = device.shared_memory_per_block_bytes;
  bytes = std::min(bytes, native::kMostStaticSharedBytes);
  if (may_be_dynamic) bytes = std::max(bytes, device.shared_memory_per_block_opt_in_bytes);
  return device;
}

int64_t DynamicSharedBytes(const KernelPlan& plan) {
  return plan.shared_memory_bytes > native::kMostStaticSharedBytes ? plan.shared_memory_bytes : 0;
}

std::string SymbolFor(std::string_view stem, const std::string& fingerprint) {
  return Concat(stem, "_", absl::Hex(llvm::xxHash64(fingerprint), absl::kZeroPad16));
}

absl::StatusOr<std::vector<std::string>> Compile(std::span<const KernelSource> kernels,
                                                 const Architecture& architecture, const EmitOptions& options) {
  for (const KernelSource& each : kernels) {
    if (absl::Status status = native::VerifyBlueprint(each.plan); !status.ok()) return status;
  }
  std::vector<absl::StatusOr<std::string>> results(kernels.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    llvm::LLVMContext context;
    context.setDiscardValueNames(options.format == CodeFormat::kPtx);
    PtxCompiler compiler(architecture, options.libdevice);
    for (size_t at = next++; at < kernels.size(); at = next++) {
      const std::unique_ptr<llvm::Module> kernel = EmitKernel(kernels[at], architecture, context);
      if (options.format == CodeFormat::kPtx) {
        results[at] = compiler.Compile(*kernel);
      } else {
        llvm::raw_string_ostream(results[at].emplace()) << *kernel;
      }
    }
  };
  // A helper that gets no thread is deferred, and then finds nothing left to do.
  std::vector<std::future<void>> helpers;
  while (std::ssize(helpers) + 1 < std::min<ptrdiff_t>(options.threads, std::ssize(kernels)))
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (std::future<void>& each : helpers) each.get();
  std::vector<std::string> code;
  for (absl::StatusOr<std::string>& each : results) {
    if (!each.ok()) return each.status();
    code.push_back(*std::move(each));
  }
  return code;
}

}  // namespace hlofuse::emit
