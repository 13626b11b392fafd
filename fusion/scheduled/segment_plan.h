// A segment of a schedule, with our kernels in place of some of XLA's.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "hlofuse/fusion/scheduled/defuse.h"

namespace hlofuse::scheduled {

using ArrayId = Id<struct ArrayTag>;

// Something that a launch reads or writes.
struct PlannedArray {
  ValueId value = {};    // Set if it is a value of XLA's schedule.
  size_t last_read = 0;  // A step.
};

struct Launch {
  KernelPlan plan;
  std::shared_ptr<native::Lowering> lowering;  // The plan's.
  Cost cost;
  std::vector<ArrayId> inputs;
  std::vector<ArrayId> results;
  std::vector<InstructionId> replaced;  // XLA's kernels that it does some of the work of, in order.
  // Launches that share their code each get their own counters. See docs/inside-xla.md.
  int64_t counter_set = 0;
  int64_t counter_sets = 1;
};

struct SegmentStep {
  InstructionId kept;  // Or else it is a launch.
  std::optional<Launch> launch = {};
};

struct SegmentPlan {
  Segment segment;
  std::vector<SegmentStep> steps;  // Empty if the segment stays as it is.
  IdVector<ArrayId, PlannedArray> arrays;
};

// What planning reads. The module gains computations that nothing calls, to which the launches refer.
struct PlanningContext {
  Module& module;
  const Buffers& buffers;
  const Target& target;
  native::KernelMatcher& matcher;
};

// Each candidate among the segment's kernels is either replaced, or given the reason why it is kept.
SegmentPlan PlanSegment(const PlanningContext& context, const Segment& segment, XlaKernels& kernels);

// launches.cc: one round of planning, with the defused ops in the computation `slot`. If the plan is not safe, or holds
// what no emitter takes, nothing is returned and the kernels at fault are marked as kept.
std::optional<SegmentPlan> PlanLaunches(const PlanningContext& context, const Segment& segment, const Defused& defused,
                                        ComputationId slot, bool horizontal, XlaKernels& kernels);

// launches.cc: lets each launch write its results over the temporary arrays that die in it, as XLA's kernels do.
void ReuseDyingInputs(const PlanningContext& context, SegmentPlan& plan);

}  // namespace hlofuse::scheduled
