// What a Plan holds, in the terms of the graph that it was made on.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"

#include "hlofuse/fusion/facts/graph.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/arena.h"

namespace hlofuse {

// One instruction of a fused computation.
struct Step {
  static constexpr uint32_t kNoGroup = ~uint32_t{0};

  NodeId node;                // The instruction itself, if it is in no group.
  uint32_t group = kNoGroup;  // An index among the shard's groups.
};

struct GroupNodes : Subgraph {
  FusionKind kind = FusionKind::kLoop;  // Custom, if XLA's emitters are not to lower it.
};

struct ComputationSteps {
  ComputationId computation;
  NodeId root;
  std::span<const Step> steps;
  std::span<const NodeId> nodes;  // By instruction, if the module has a Builder's ids to keep.
};

// What a buffer assignment that is already settled asks of a computation's instructions.
struct BufferConstraints {
  struct Overwrite {
    InstructionId old;
    InstructionId writer;
  };

  std::vector<InstructionId> stored;
  // In the computation's order, each writer comes after all that read the old value.
  std::vector<Overwrite> overwrites;
};

// The plan of some of a module's computations. One thread makes it.
struct PlanShard {
  PlanShard(const Module& module, const Target& target) : graph(module, target) {}

  Graph graph;
  BufferConstraints constraints;  // For a shard of one computation.
  Arena arena;
  std::vector<Group> groups;  // Until they are moved to the PlanDetails.
  std::vector<GroupNodes> group_nodes;
  std::vector<ComputationSteps> computations;
  absl::flat_hash_map<NodeId, std::vector<NodeId>> control_predecessors;
  // The fusion that a root came from, so that its name and attributes carry over.
  absl::flat_hash_map<NodeId, const Instruction*> former_fusions;
  bool hit_deadline = false;
  bool is_consistent = true;  // False if a backend's matcher refused a group that it had accepted.
};

void PlanComputations(std::span<const ComputationId> computations, const PlanOptions& options, PlanShard& shard);

struct PlanDetails {
  std::vector<std::unique_ptr<PlanShard>> shards;
  std::vector<Group> groups;  // The shards', end to end.
  std::vector<std::string> unknown_names;
  std::vector<NamedPair> forbidden;
};

// As Apply, and tells `placed` what each step has become.
Module ApplySteps(const Module& module, const Plan& plan,
                  absl::FunctionRef<void(const PlanStep&, InstructionRef)> placed);

}  // namespace hlofuse
