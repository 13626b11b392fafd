// Spreads the shardings that a module states to all of its arrays.
#pragma once

#include <vector>

#include "hlofuse/fusion/step/sharding/mesh.h"
#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse::sharding {

using ArrayId = Id<struct ShardedArrayTag>;
// Of a value, depth first.
using Arrays = absl::InlinedVector<ArrayId, 1>;

struct ShardedArray {
  const Shape* shape;  // Over all devices.
  Split split;
  bool is_fixed = false;
};

struct ShardedComputation {
  IdVector<InstructionId, Arrays> values;  // Empty unless it launches kernels.
  // As its callers see them. A loop's condition and body share theirs.
  std::vector<Arrays> parameters;
  Arrays result;
  bool is_reached = false;
};

struct Shardings {
  IdVector<ArrayId, ShardedArray> arrays;
  IdVector<ComputationId, ShardedComputation> computations;

  const Arrays& Of(InstructionRef ref) const { return computations[ref.computation].values[ref.instruction]; }
  // Those of its operands, one after another.
  Arrays ReadBy(InstructionView instruction) const;
};

Shardings Propagate(const Module& module, Mesh& mesh);

// Whether its result is its operands' arrays, or some of them.
bool OnlyRegroups(const Instruction& instruction);
// The computations whose parameters take its operands, in order: the body alone for a loop. Empty for other ops.
std::vector<ComputationId> ControlledCallees(const Instruction& instruction);

}  // namespace hlofuse::sharding
