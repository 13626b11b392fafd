// Plans a segment, hands the regions that gain too little back to XLA, and plans the rest again.
//
// A region is a set of XLA's kernels together with those of ours that do the same work. The first round joins no
// unrelated kernels, so that a good region cannot pay for a bad one.
#include "hlofuse/fusion/scheduled/segment_plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_set.h"

#include "hlofuse/fusion/native/price.h"
#include "hlofuse/fusion/scheduled/union_find.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse::scheduled {
namespace {

constexpr int kMostPlanningRounds = 10;
// Until then a region that loses gives up only its slowest kernels, since the small ones may gain among themselves.
constexpr int kRoundsOfSecondChances = 4;
constexpr int64_t kSlowKernelDivisor = 3;

struct Region {
  std::vector<InstructionId> kernels;
  double xla_ps = 0;
  double our_ps = 0;

  bool gains(double allowance_ps = 0) const { return our_ps - allowance_ps <= kTuning.most_time_ratio * xla_ps; }
};

std::map<InstructionId, Region> FindRegions(const SegmentPlan& plan, const Defused& defused,
                                            const XlaKernels& kernels) {
  UnionFind<InstructionId> sets;
  for (const auto& [a, b] : defused.overlapping) sets.Unite(a, b);
  for (const SegmentStep& step : plan.steps) {
    if (!step.launch) continue;
    for (const InstructionId each : step.launch->replaced) sets.Unite(step.launch->replaced.front(), each);
  }
  std::map<InstructionId, Region> regions;
  for (const InstructionId id : plan.segment.ids()) {
    if (!kernels[id].is_candidate()) continue;
    Region& region = regions[sets.Find(id)];
    region.kernels.push_back(id);
    region.xla_ps += static_cast<double>(kernels[id].time_ps + kTuning.launch_gap_ps);
  }
  for (const SegmentStep& step : plan.steps) {
    if (step.launch)
      regions[sets.Find(step.launch->replaced.front())].our_ps +=
          static_cast<double>(step.launch->cost.time_ps + kTuning.launch_gap_ps);
  }
  return regions;
}

class SegmentPlanner {
 public:
  SegmentPlanner(const PlanningContext& context, const Segment& segment, XlaKernels& kernels)
      : context_(context), segment_(segment), kernels_(kernels) {}

  SegmentPlan Run() {
    ComputationId slot;
    bool horizontal = false;
    for (round_ = 0; round_ < kMostPlanningRounds && CanGain(); ++round_) {
      const Defused defused = Defuse(context_.module, context_.buffers, segment_, kernels_);
      if (!slot) slot = context_.module.Add(defused.computation);
      std::optional<SegmentPlan> plan = PlanLaunches(context_, segment_, defused, slot, horizontal, kernels_);
      if (!plan) continue;
      bool all_gain = true;
      for (const auto& [first, region] : FindRegions(*plan, defused, kernels_)) {
        if (region.gains() && !horizontal) proven_.insert(region.kernels.begin(), region.kernels.end());
        // Joining it to an unrelated kernel may yet save its launch.
        if (region.gains(horizontal ? 0 : 1000 * kTuning.launch_ns + kTuning.launch_gap_ps)) continue;
        GiveUp(region);
        all_gain = false;
      }
      if (std::exchange(horizontal, true) && all_gain) return *std::move(plan);
    }
    for (const InstructionId id : segment_.ids()) {
      if (kernels_[id].is_candidate()) kernels_[id].kept = KeepReason::kNoGain;
    }
    return {segment_, {}, {}};
  }

 private:
  bool CanGain() const {
    int64_t chances = 0;
    for (const InstructionId id : segment_.ids())
      chances += !kernels_[id].is_candidate() ? 0 : kernels_[id].gains_alone ? 2 : 1;
    return chances > 1;
  }

  void GiveUp(const Region& region) {
    std::vector<InstructionId> suspects = region.kernels;
    std::erase_if(suspects, [&](InstructionId id) { return proven_.contains(id); });
    if (suspects.empty()) suspects = region.kernels;
    int64_t slowest_ps = 0;
    for (const InstructionId id : suspects) slowest_ps = std::max(slowest_ps, kernels_[id].time_ps);
    for (const InstructionId id : suspects) {
      if (round_ >= kRoundsOfSecondChances || kernels_[id].time_ps >= slowest_ps / kSlowKernelDivisor)
        kernels_[id].kept = KeepReason::kNoGain;
    }
  }

  const PlanningContext& context_;
  const Segment& segment_;
  XlaKernels& kernels_;
  absl::flat_hash_set<InstructionId> proven_;  // In a region that gains without unrelated kernels.
  int round_ = 0;
};

}  // namespace

SegmentPlan PlanSegment(const PlanningContext& context, const Segment& segment, XlaKernels& kernels) {
  return SegmentPlanner(context, segment, kernels).Run();
}

}  // namespace hlofuse::scheduled
