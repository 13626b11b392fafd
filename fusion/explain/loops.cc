#include "hlofuse/fusion/explain/loops.h"

#include <string>

#include "hlofuse/fusion/takeover/takeover.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

constexpr int64_t kMostLaunchesOfTime = 4;

std::string DescribeObstacle(const Verdict& verdict) {
  if (verdict) return "planned afresh for our emitters, it would be one kernel";
  const std::string cause = Concat("it is not one kernel, for ", Code(verdict.reason), ": ");
  switch (verdict.reason) {
    case Reason::kLibraryCall:
      return cause +
             "it holds a large product or another library call. Move that out of the loop, and batch it over the trips";
    case Reason::kNotFusible:
      return cause + "it holds a branch or a side effect. Use a select for a cheap branch";
    case Reason::kSlower:
      return Concat(cause, verdict.Message(), ". ", Remedy(Reason::kStateTooLarge, Emitters::kNative));
    default:
      return Concat(cause, verdict.Message(), ". ", Remedy(verdict.reason, Emitters::kNative));
  }
}

}  // namespace

void FindLoopsOfLaunches(const Module& module, const Target& target, const KernelList& list,
                         std::vector<KernelWarning>& warnings) {
  if (target.emitters() != Emitters::kNative || target.backend() != nullptr) return;
  IdVector<ComputationId, const Kernel*> costliest(module.computation_id_count());
  for (const Kernel& each : list.kernels) {
    const Kernel*& best = costliest[each.instruction.computation];
    if (best == nullptr || each.cost.time_ps > best->cost.time_ps) best = &each;
  }
  Module trial = module;
  native::KernelMatcher matcher(trial, target.device());
  takeover::Finder finder(trial, target.device(), matcher);
  takeover::FindAll(
      module, finder, [](takeover::Kind kind) { return kind == takeover::Kind::kLoop; },
      [&](const takeover::Takeover& tried, const Verdict& verdict) {
        const Instruction& loop = module[tried.anchor];
        const Kernel* kernel = costliest[loop.attributes().Callee(AttributeKey::kBody)];
        // A loop of long kernels has little to gain.
        if (kernel == nullptr || kernel->cost.time_ps > kMostLaunchesOfTime * kernel->cost.launch_ps) return;
        std::string message = Concat("is launched in each trip of ", loop.name(), "; ", DescribeObstacle(verdict));
        if (message.ends_with('.')) message.pop_back();
        warnings.push_back({WarningKind::kLoopOfLaunches, kernel, std::move(message)});
      });
}

}  // namespace hlofuse
