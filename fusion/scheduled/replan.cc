#include "hlofuse/fusion/scheduled/replan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/native/fingerprint.h"
#include "hlofuse/fusion/scheduled/copies.h"
#include "hlofuse/fusion/scheduled/schedule_writer.h"
#include "hlofuse/fusion/scheduled/temporary_memory.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::scheduled {
namespace {

// JAX takes three quarters of a device's memory, and XLA starts to rematerialise a little below what it has.
constexpr double kMostShareOfMemory = 0.7;
// What our schedule may need beyond XLA's temporary memory.
constexpr double kMostTemporaryGrowth = 1.03;
constexpr double kTemporarySlackBytes = 4 << 10;
constexpr int kMostMemoryRounds = 24;

// Work that crossed one of these would undo an overlap of communication, or an order that the program asked for.
bool IsFence(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  const OpCategory category = Category(opcode);
  return category == OpCategory::kCollective || category == OpCategory::kAsync ||
         (category == OpCategory::kPlumbing && !IsRenaming(instruction)) ||
         (category == OpCategory::kEffect && opcode != Opcode::kRng && opcode != Opcode::kRngGetAndUpdateState);
}

// Leaves the module as XLA will run it.
absl::StatusOr<Buffers> Settle(Module& module) {
  absl::StatusOr<Buffers> buffers = CheckBuffers(module);
  return buffers.ok() && RemoveNeedlessCopies(module, *buffers) ? CheckBuffers(module) : buffers;
}

class Replanner {
 public:
  Replanner(std::shared_ptr<Module> module, Buffers buffers, const Device& device)
      : module_(std::move(module)),
        buffers_(std::move(buffers)),
        target_(Target::Native(device)),
        matcher_(*module_, target_.device()),
        context_{*module_, buffers_, target_, matcher_},
        launchers_(FindLaunchers(*module_)),
        order_(module_->computations().begin(), module_->computations().end()),
        surveyed_(SurveyKernels(*module_, target_.device(), matcher_)),
        kernels_(surveyed_) {}

  absl::StatusOr<Replanned> Run(const Module& given) && {
    const MemoryUse xlas = EstimateMemoryUse(*module_, buffers_);
    const auto memory = static_cast<double>(target_.device().memory_bytes);
    if (memory > 0 && static_cast<double>(xlas.other_bytes + xlas.peak_temporary_bytes) > kMostShareOfMemory * memory)
      return Unchanged(given, KeepReason::kNearMemoryLimit);
    for (const Launcher& each : launchers_) PlanBetweenFences(each.computation);
    const double most_bytes =
        kMostTemporaryGrowth * static_cast<double>(xlas.peak_temporary_bytes) + kTemporarySlackBytes;
    for (int round = 0; round < kMostMemoryRounds; ++round) {
      Replanned result = Write();
      if (result.calls.empty()) return Unchanged(given, KeepReason::kNoGain);
      const absl::StatusOr<Buffers> buffers = Settle(result.module);
      if (!buffers.ok())
        return absl::InternalError(Concat("the new schedule would not be safe: ", buffers.status().message()));
      const MemoryUse ours = EstimateMemoryUse(result.module, *buffers);
      if (static_cast<double>(ours.peak_temporary_bytes) <= most_bytes) return Summarize(std::move(result));
      if (!SaveMemory(SegmentsOverLimit(result.module, *buffers, ours, most_bytes))) break;
    }
    return Unchanged(given, KeepReason::kMoreMemory);
  }

 private:
  void PlanBetweenFences(ComputationId id) {
    const auto size = static_cast<uint32_t>(kernels_[id].size());
    for (uint32_t begin = 0, at = 0; at <= size; ++at) {
      if (at < size && !IsFence((*module_)[id][InstructionId(at)])) continue;
      if (begin < at) Plan({id, begin, at});
      begin = at + 1;
    }
  }

  void Plan(const Segment& segment) {
    XlaKernels& kernels = kernels_[segment.computation];
    for (const InstructionId id : segment.ids()) kernels[id] = surveyed_[segment.computation][id];
    SegmentPlan plan = PlanSegment(context_, segment, kernels);
    if (plan.steps.empty()) return;
    if (reuses_inputs_) ReuseDyingInputs(context_, plan);
    plans_.push_back(std::move(plan));
  }

  // First kernels write over their inputs where they can. After that, each segment at fault is planned as two halves,
  // which brings it ever closer to XLA's schedule.
  bool SaveMemory(const std::vector<size_t>& at_fault) {
    if (!std::exchange(reuses_inputs_, true)) {
      for (SegmentPlan& each : plans_) ReuseDyingInputs(context_, each);
      return true;
    }
    for (const size_t at : at_fault) {
      const Segment whole = plans_[at].segment;
      const XlaKernels before = kernels_[whole.computation];
      plans_[at].steps.clear();
      const uint32_t middle = (whole.begin + whole.end) / 2;
      Plan({whole.computation, whole.begin, middle});
      Plan({whole.computation, middle, whole.end});
      for (const InstructionId id : whole.ids()) {
        KeepReason& reason = kernels_[whole.computation][id].kept;
        if (reason == KeepReason::kNoGain && before[id].kept != reason) reason = KeepReason::kMoreMemory;
      }
    }
    std::erase_if(plans_, [](const SegmentPlan& each) { return each.steps.empty(); });
    return !at_fault.empty();
  }

  // Those that run while too much memory is in use. If none does, the segments that wrote what is live at the peak.
  std::vector<size_t> SegmentsOverLimit(const Module& module, const Buffers& buffers, const MemoryUse& use,
                                        double most_bytes) const {
    std::vector<size_t> found;
    const auto note = [&](InstructionRef ref) {
      if (const auto plan = plan_of_step_.find(module[ref].name()); plan != plan_of_step_.end())
        found.push_back(plan->second);
    };
    for (Time time = 0; time < buffers.timeline.size(); ++time) {
      if (static_cast<double>(use.temporary_bytes[time]) > most_bytes) note(buffers.timeline[time]);
    }
    const auto peak = static_cast<Time>(std::ranges::max_element(use.temporary_bytes) - use.temporary_bytes.begin());
    for (const ValueId id : found.empty() ? buffers.values.ids() : Ids<ValueId>(0)) {
      const Value& value = buffers.values[id];
      if (value.written > peak || value.last_read < peak) continue;
      note(value.definer);
      note(buffers.timeline[value.last_read]);
    }
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  // Returns the fingerprints, in the order of the launches.
  std::vector<std::string> NumberCounterSets() {
    std::vector<std::string> fingerprints;
    std::vector<Launch*> launches;
    absl::flat_hash_map<std::string, int64_t> counts;
    for (SegmentPlan& plan : plans_) {
      for (SegmentStep& step : plan.steps) {
        if (!step.launch) continue;
        launches.push_back(&*step.launch);
        step.launch->counter_set = counts[fingerprints.emplace_back(native::Fingerprint(*step.launch->lowering))]++;
      }
    }
    for (size_t at = 0; at < launches.size(); ++at)
      launches[at]->counter_sets = launches[at]->plan.scratch_bytes > 0 ? counts[fingerprints[at]] : 1;
    return fingerprints;
  }

  Replanned Write() {
    std::ranges::sort(plans_, {},
                      [](const SegmentPlan& each) { return std::pair(each.segment.computation, each.segment.begin); });
    std::vector<std::string> fingerprints = NumberCounterSets();
    Replanned result{.module = *module_, .ops = module_};
    result.module.set_order(order_);
    plan_of_step_.clear();
    for (size_t first = 0, last = 0; first < plans_.size(); first = last) {
      const ComputationId id = plans_[first].segment.computation;
      while (last < plans_.size() && plans_[last].segment.computation == id) ++last;
      const std::vector<std::string_view> names =
          WriteSchedule(result.module, buffers_, std::span(plans_).subspan(first, last - first), kernels_[id]);
      auto name = names.begin();
      for (size_t at = first; at < last; ++at) {
        for (const SegmentStep& step : plans_[at].steps) {
          plan_of_step_[step.launch ? *name : (*module_)[id][step.kept].name()] = at;
          if (step.launch)
            result.calls.push_back({*name++, id, 1, *step.launch, {}, std::move(fingerprints[result.calls.size()])});
        }
      }
    }
    result.module.RemoveUnreachableComputations();
    return result;
  }

  Replanned Unchanged(const Module& given, KeepReason reason) {
    for (const Launcher& launcher : launchers_) {
      XlaKernels& kernels = kernels_[launcher.computation];
      for (const InstructionId id : kernels.ids()) {
        if (kernels[id].is_candidate()) kernels[id].kept = reason;
      }
    }
    return Summarize({.module = given, .ops = module_});
  }

  Replanned Summarize(Replanned result) const {
    const auto count = [](KernelTotals& totals, double runs, int64_t time_ps) {
      totals = {totals.kernels + 1, totals.launches + runs,
                totals.time_us + runs * static_cast<double>(time_ps) * 1e-6};
    };
    IdVector<ComputationId, double> runs(kernels_.size());
    for (const Launcher& launcher : launchers_) {
      const Computation& computation = (*module_)[launcher.computation];
      runs[launcher.computation] = launcher.runs;
      std::map<KeepReason, std::vector<std::string_view>> kept;
      for (const InstructionId id : kernels_[launcher.computation].ids()) {
        const XlaKernel& kernel = kernels_[launcher.computation][id];
        if (!kernel.is_kernel) continue;
        count(result.before, launcher.runs, kernel.time_ps);
        if (kernel.is_candidate()) continue;
        count(result.after, launcher.runs, kernel.time_ps);
        kept[kernel.kept].push_back(computation[id].name());
      }
      for (auto& [reason, names] : kept) result.kept.push_back({computation.name, reason, std::move(names)});
    }
    for (Call& call : result.calls) {
      call.runs = runs[call.computation];
      count(result.after, call.runs, call.launch.cost.time_ps);
      for (const InstructionId each : call.launch.replaced)
        call.replaced.push_back((*module_)[call.computation][each].name());
    }
    return result;
  }

  std::shared_ptr<Module> module_;
  Buffers buffers_;
  Target target_;
  native::KernelMatcher matcher_;
  PlanningContext context_;
  std::vector<Launcher> launchers_;
  std::vector<ComputationId> order_;  // Without the computations that planning adds.
  IdVector<ComputationId, XlaKernels> surveyed_;
  IdVector<ComputationId, XlaKernels> kernels_;
  std::vector<SegmentPlan> plans_;                              // Of the segments that change.
  absl::flat_hash_map<std::string_view, size_t> plan_of_step_;  // By name.
  bool reuses_inputs_ = false;
};

}  // namespace

absl::StatusOr<Replanned> Replan(const Module& module, const Device& device) {
  auto settled = std::make_shared<Module>(module);
  absl::StatusOr<Buffers> buffers = Settle(*settled);
  if (!buffers.ok()) return buffers.status();
  return Replanner(std::move(settled), *std::move(buffers), device).Run(module);
}

}  // namespace hlofuse::scheduled
