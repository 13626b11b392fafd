// Decides a module's fusions without changing it, and then, if wanted, writes them into a copy.
//
//   absl::StatusOr<Plan> plan = PlanFusion(module, Target::Xla(device));
//   for (const Group& group : plan->groups()) Use(group.members(), group.kernel(), group.cost());
//   Module fused = Apply(module, *plan);
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/fusion/kernel_plan.h"
#include "hlofuse/fusion/target.h"
#include "hlofuse/hlo/module.h"

namespace hlofuse {

// The instructions of one launch. Those that were already in a fusion are named by their place in its body.
class Group {
 public:
  ComputationId computation() const { return computation_; }
  // Operands before users. A cheap instruction can be a member of several groups.
  std::span<const InstructionRef> members() const { return members_; }
  // What is read from memory, and what is written to it.
  std::span<const InstructionRef> inputs() const { return inputs_; }
  std::span<const InstructionRef> roots() const { return roots_; }
  const KernelPlan& kernel() const { return kernel_; }
  const Cost& cost() const { return cost_; }

 private:
  friend class PlanWriter;

  ComputationId computation_;
  std::span<const InstructionRef> members_;
  std::span<const InstructionRef> inputs_;
  std::span<const InstructionRef> roots_;
  KernelPlan kernel_;
  Cost cost_;
};

// One thing that a planned computation does: a group's launch, or else an instruction that is in no group.
struct PlanStep {
  const Group* group = nullptr;
  InstructionRef instruction = {};
};

struct PlanDetails;

// Must not outlive its module. Copies share their contents.
class Plan {
 public:
  explicit Plan(std::shared_ptr<const PlanDetails> details) : details_(std::move(details)) {}

  // Each computation's groups are together, and in an order in which they can be launched. Library calls, and
  // whatever else no emitter takes, are in no group.
  std::span<const Group> groups() const;
  // A computation's groups and all that lies outside them, parameters and tuples too, in an order in which they can
  // run. Empty for one that launches nothing of its own, such as a combiner, and for one in which nothing may fuse.
  std::vector<PlanStep> Steps(ComputationId computation) const;
  // Whether PlanOptions::deadline cut the search short.
  bool hit_deadline() const;
  // The names in PlanOptions::forced and forbidden that no instruction has, sorted. They had no effect.
  std::span<const std::string> unknown_names() const;
  // For the library's own use.
  const PlanDetails& details() const { return *details_; }

 private:
  std::shared_ptr<const PlanDetails> details_;
};

// Two sets of instructions, by name, since the passes that Fuse runs renumber them. Bitcasts, broadcasts, iotas
// and scalar constants count for nothing here: every kernel repeats those for itself.
struct NamedPair {
  std::vector<std::string> first;
  std::vector<std::string> second;
};

inline constexpr size_t kMaxConstraints = 16;  // Forced and forbidden pairs together; each takes two bits of a group.

struct PlanOptions {
  // The most threads that may plan at once, the caller's among them. They share out the computations of a large module.
  int threads = 1;
  // Whether independent kernels are joined to save launches.
  bool horizontal = true;
  // The kernels of the two sides are merged whatever the price, if no rule refuses.
  std::vector<NamedPair> forced = {};
  // No merge brings the two sides into one kernel. An existing fusion that holds both stays whole.
  std::vector<NamedPair> forbidden = {};
  // From then on only forced pairs are merged. The plan is legal, but has more kernels and may differ between runs.
  // Reading the module and writing the plan still take their time, which is linear.
  std::optional<std::chrono::steady_clock::time_point> deadline = std::nullopt;
};

// The module must be verified. The same module and target always give the same plan, on any number of threads.
absl::StatusOr<Plan> PlanFusion(const Module& module, const Target& target, const PlanOptions& options = {});

// The module with a fusion for each group of more than one instruction. `plan` must have been made for `module`.
Module Apply(const Module& module, const Plan& plan);
// Also lists what each of plan.groups() has become there: its fusion, or its only instruction.
Module Apply(const Module& module, const Plan& plan, std::vector<InstructionRef>& launches);

// The whole job: splits wide concatenates, removes dead and repeated instructions, plans, and applies. For our own
// emitters, and with no backend, it first takes over the loops, top-k sorts and small products that they do better.
absl::StatusOr<Module> Fuse(Module module, const Target& target, const PlanOptions& options = {});

}  // namespace hlofuse
