#include "hlofuse/fusion/scheduled/replan.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/native/fingerprint.h"
#include "hlofuse/fusion/scheduled/copies.h"
#include "hlofuse/fusion/scheduled/schedule_writer.h"
#include "hlofuse/fusion/scheduled/temporary_memory.h"
#include "hlofuse/fusion/scheduled/whole_kernels.h"
#include "hlofuse/fusion/tuning.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::scheduled {
namespace {

// Each trial goes over the whole module.
constexpr int kMostMemoryTrials = 48;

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

bool IsNearLimit(const MemoryUse& use, const Device& device) {
  const auto memory = static_cast<double>(device.memory_bytes);
  return memory > 0 &&
         static_cast<double>(use.other_bytes + use.temporary_bytes) > kTuning.most_share_of_memory * memory;
}

bool FitsBeside(const MemoryUse& ours, const MemoryUse& xlas) {
  return static_cast<double>(ours.temporary_bytes) <=
         kTuning.most_temporary_growth * static_cast<double>(xlas.temporary_bytes) + kTuning.temporary_slack_bytes;
}

void AddWholeKernels(WholeKernels whole, Replanned& result) {
  result.kept_loops = std::move(whole.kept);
  if (whole.calls.empty()) return;
  result.before.kernels += whole.replaced.kernels;
  result.before.launches += whole.replaced.launches;
  result.before.time_us += whole.replaced.time_us;
  for (Call& call : whole.calls) {
    ++result.after.kernels;
    result.after.launches += call.runs;
    result.after.time_us += call.runs * call.launch.cost.time_us();
    result.calls.push_back(std::move(call));
  }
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

  // All the segments are tried at once. If they need too much memory, then kernels write over their inputs where they
  // can. If that is not enough either, each half is tried on its own, and so on: what fits stays, and the rest is
  // XLA's.
  absl::StatusOr<Replanned> Run(const Module& given, const MemoryUse& xlas, MemoryUse best_use) && {
    if (IsNearLimit(xlas, target_.device())) {
      for (const Segment& each : SegmentsBetweenFences()) Withdraw(each, KeepReason::kNearMemoryLimit);
      return Summarize({.module = given, .ops = module_}, xlas, xlas);
    }
    Replanned best{.module = given, .ops = module_};
    std::deque<std::vector<Segment>> untried = {SegmentsBetweenFences()};
    for (int trials = 0; !untried.empty() && trials < kMostMemoryTrials; untried.pop_front()) {
      const std::vector<Segment> changed = Plan(untried.front());
      if (changed.empty()) continue;
      ++trials;
      Replanned result = Write();
      const absl::StatusOr<Buffers> buffers = Settle(result.module);
      if (!buffers.ok())
        return absl::InternalError(Concat("the new schedule would not be safe: ", buffers.status().message()));
      const MemoryUse use = EstimateMemoryUse(result.module, *buffers);
      if (FitsBeside(use, xlas)) {
        best = std::move(result);
        best_use = use;
        continue;
      }
      for (const Segment& each : changed) Withdraw(each, KeepReason::kMoreMemory);
      if (std::exchange(reuses_inputs_, true)) {
        std::ranges::move(Halve(changed), std::back_inserter(untried));
      } else {
        untried.push_back(changed);
      }
    }
    return Summarize(std::move(best), xlas, best_use);
  }

 private:
  std::vector<Segment> SegmentsBetweenFences() const {
    std::vector<Segment> segments;
    for (const Launcher& launcher : launchers_) {
      const ComputationId id = launcher.computation;
      const auto size = static_cast<uint32_t>(kernels_[id].size());
      for (uint32_t begin = 0, at = 0; at <= size; ++at) {
        if (at < size && !IsFence((*module_)[id][InstructionId(at)])) continue;
        if (begin < at) segments.push_back({id, begin, at});
        begin = at + 1;
      }
    }
    return segments;
  }

  // Returns the segments that change.
  std::vector<Segment> Plan(const std::vector<Segment>& segments) {
    std::vector<Segment> changed;
    for (const Segment& segment : segments) {
      XlaKernels& kernels = kernels_[segment.computation];
      std::vector<InstructionId> withdrawn;
      for (const InstructionId id : segment.ids()) {
        if (std::exchange(kernels[id], surveyed_[segment.computation][id]).kept == KeepReason::kMoreMemory)
          withdrawn.push_back(id);
      }
      SegmentPlan plan = PlanSegment(context_, segment, kernels);
      for (const InstructionId id : withdrawn) {
        if (kernels[id].kept == KeepReason::kNoGain) kernels[id].kept = KeepReason::kMoreMemory;
      }
      if (plan.steps.empty()) continue;
      if (reuses_inputs_) ReuseDyingInputs(context_, plan);
      plans_.emplace(std::pair(segment.computation, segment.begin), std::move(plan));
      changed.push_back(segment);
    }
    return changed;
  }

  void Withdraw(const Segment& segment, KeepReason reason) {
    plans_.erase({segment.computation, segment.begin});
    for (const InstructionId id : segment.ids()) {
      XlaKernel& kernel = kernels_[segment.computation][id];
      if (kernel.is_candidate()) kernel.kept = reason;
    }
  }

  // One segment is cut at the library call that is nearest to its middle, where few kernels could have been merged.
  std::vector<std::vector<Segment>> Halve(const std::vector<Segment>& segments) const {
    const auto half = segments.begin() + std::ssize(segments) / 2;
    if (segments.size() > 1) return {{segments.begin(), half}, {half, segments.end()}};
    const auto [computation, begin, end] = segments.front();
    std::vector<InstructionId> steps;
    std::ranges::copy_if(segments.front().ids(), std::back_inserter(steps),
                         [&, id = computation](InstructionId each) { return !IsRenaming((*module_)[id][each]); });
    if (steps.size() <= 2) return {};
    size_t cut = steps.size() / 2;
    for (size_t distance = steps.size() / 4 + 1; distance-- > 0;) {
      for (const size_t at : {steps.size() / 2 + distance, steps.size() / 2 - distance})
        cut = surveyed_[computation][steps[at]].is_kernel ? cut : at;
    }
    return {{{computation, begin, steps[cut].index()}}, {{computation, steps[cut].index(), end}}};
  }

  // Returns the fingerprints, in the order of the launches.
  std::vector<std::string> NumberCounterSets() {
    std::vector<std::string> fingerprints;
    std::vector<Launch*> launches;
    absl::flat_hash_map<std::string, int64_t> counts;
    for (auto& [start, plan] : plans_) {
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
    std::vector<std::string> fingerprints = NumberCounterSets();
    Replanned result{.module = *module_, .ops = module_};
    result.module.set_order(order_);
    for (auto next = plans_.begin(); next != plans_.end();) {
      const ComputationId id = next->first.first;
      std::vector<const SegmentPlan*> plans;
      for (; next != plans_.end() && next->first.first == id; ++next) plans.push_back(&next->second);
      for (const auto& [name, launch] : WriteSchedule(result.module, buffers_, plans, kernels_[id]))
        result.calls.push_back({name, id, 1, *launch, {}, std::move(fingerprints[result.calls.size()])});
    }
    result.module.RemoveUnreachableComputations();
    return result;
  }

  Replanned Summarize(Replanned result, const MemoryUse& xlas, const MemoryUse& ours) const {
    const auto count = [](KernelTotals& totals, double runs, int64_t time_ps) {
      ++totals.kernels;
      totals.launches += runs;
      totals.time_us += runs * static_cast<double>(time_ps) * 1e-6;
    };
    result.before.temporary_bytes = xlas.temporary_bytes;
    result.after.temporary_bytes = ours.temporary_bytes;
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
  std::map<std::pair<ComputationId, uint32_t>, SegmentPlan> plans_;  // Of the segments that change, by their starts.
  bool reuses_inputs_ = false;
};

}  // namespace

absl::StatusOr<Replanned> Replan(const Module& module, const Device& device) {
  auto settled = std::make_shared<Module>(module);
  absl::StatusOr<Buffers> buffers = Settle(*settled);
  if (!buffers.ok()) return buffers.status();
  const MemoryUse xlas = EstimateMemoryUse(*settled, *buffers);
  MemoryUse use = xlas;
  WholeKernels whole =
      IsNearLimit(xlas, device) ? WholeKernels{Module()} : TakeWholeKernels(*settled, *buffers, device);
  if (!whole.calls.empty()) {
    absl::StatusOr<Buffers> left = Settle(whole.module);
    if (!left.ok()) return absl::InternalError(Concat("the new schedule would not be safe: ", left.status().message()));
    if (const MemoryUse with = EstimateMemoryUse(whole.module, *left); FitsBeside(with, xlas)) {
      *settled = whole.module;
      buffers = std::move(left);
      use = with;
    } else {
      whole.calls.clear();
    }
  }
  settled->RemoveUnreachableComputations();
  absl::StatusOr<Replanned> result = Replanner(std::move(settled), *std::move(buffers), device)
                                         .Run(whole.calls.empty() ? module : whole.module, xlas, use);
  if (result.ok()) AddWholeKernels(std::move(whole), *result);
  return result;
}

}  // namespace hlofuse::scheduled
