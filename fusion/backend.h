// How a backend's own code generators differ from XLA's, or from hlofuse's. Every part is optional.
//
//   Backend backend{.matchers = {{"matmul", MatchMatmul}}, .extra_ops = MatmulFlops};
//   absl::StatusOr<Plan> plan = PlanFusion(module, Target::Custom(device, backend));
//
// Each function must give the same answer whenever it is asked the same question. It is called from as many threads
// as PlanOptions allows.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hlofuse/fusion/kernel_plan.h"
#include "hlofuse/fusion/target.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse {

// A group that the planner is trying. It and its lists last only for the call that it is passed to.
class GroupView {
 public:
  virtual const Device& device() const = 0;
  // Operands before users, with the bitcasts, broadcasts, iotas and scalar constants that each kernel repeats for
  // itself. The first call takes time in proportion to their number.
  virtual std::span<const InstructionView> members() const = 0;
  // What is read from memory, and what is written to it.
  virtual std::span<const InstructionView> inputs() const = 0;
  virtual std::span<const InstructionView> roots() const = 0;

 protected:
  ~GroupView() = default;
};

// How a backend's emitter would launch a group. It overwrites no input.
struct LaunchShape {
  InstructionRef hero = {};  // The member that the kernel is named after; the first root if this is no member.
  int64_t block_count = 1;
  int64_t threads_per_block = 1;    // More than 1,024 is an error.
  int64_t shared_memory_bytes = 0;  // More than a block can opt in to counts as a refusal.
};

struct Matcher {
  // Letters, digits, `_`, `-` and `.`. It becomes KernelPlan::matcher, and the kind in the fusion's backend config.
  std::string name;
  // Nothing if the emitter cannot lower the group. Groups grow by one merge at a time, so some matcher must accept
  // each stage, from single instructions or from a claim on.
  std::function<std::optional<LaunchShape>(const GroupView&)> match;
};

struct Backend {
  // Asked in order and before the built-in ones, and the first to accept wins. No group with a scatter is offered.
  std::vector<Matcher> matchers = {};
  // Those of the built-in emitters that the backend has no counterpart of.
  std::vector<Emitter> missing_emitters = {};
  // The flops of an op that XLA's emitters do not compute but the backend's do, such as a dot; nothing for any other.
  // Only `matchers` can accept a group with one. It is asked about ops that give one array, call no computation and
  // have no side effect.
  std::function<std::optional<double>(InstructionView)> extra_ops = nullptr;
  // Whether an op must stay outside all groups.
  std::function<bool(InstructionView)> unfusible_ops = nullptr;
  // A kernel's time with its launch, given the built-in estimate. The planner then minimises the sum of these alone.
  // One that is negative or NaN is an error.
  std::function<double(const GroupView&, const KernelPlan&, const Cost& estimate)> time_us = nullptr;

  // The instructions of a whole pattern that the op belongs to, such as attention; empty if there is none. It is asked
  // before planning, of later ops first. If a matcher accepts them they start as one group, whatever its price, and
  // from then on only matchers take them. Bitcasts, broadcasts, iotas and constants need not be listed. The claim
  // lapses unless the last of them alone is read by others, and none is claimed already or has a control edge.
  std::function<std::vector<InstructionView>(InstructionView)> claim = nullptr;
};

}  // namespace hlofuse
