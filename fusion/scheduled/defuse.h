// Turns a run of a schedule into a computation that the planner can take: XLA's kernels become their ops, and all else
// becomes opaque.
//
// Its instructions are called nodes here, to tell them from the schedule's. It is never verified or printed.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/planner/plan_details.h"
#include "hlofuse/fusion/scheduled/buffers.h"
#include "hlofuse/fusion/scheduled/xla_kernels.h"

namespace hlofuse::scheduled {

// Consecutive instructions of a schedule. No work moves into one or out of it.
struct Segment {
  ComputationId computation;
  uint32_t begin = 0;
  uint32_t end = 0;

  auto ids() const { return Ids<InstructionId>(end) | std::views::drop(begin); }
};

struct Defused {
  enum class Kind : uint8_t {
    kOp,
    kGiven,    // An array from before the segment, or a result of a kept instruction.
    kStandIn,  // An instruction that is kept.
    kEnd,
  };
  struct Origin {
    Kind kind = Kind::kOp;
    InstructionId instruction = {};  // The kernel that an op came from, or the one that is kept.
    ValueId value = {};              // Set if the node is that value, and must be in memory.
  };

  Computation computation;
  IdVector<InstructionId, Origin> origins;
  BufferConstraints constraints;
  // Pairs of XLA's kernels that computed one op each for itself.
  std::vector<std::pair<InstructionId, InstructionId>> overlapping;
  // For each of XLA's kernels, those that gave it no more than a broadcast or the like, which it now applies itself.
  absl::flat_hash_map<InstructionId, std::vector<InstructionId>> absorbed;
};

// Takes apart the kernels that are candidates. The module gains no computation.
Defused Defuse(Module& module, const Buffers& buffers, const Segment& segment, const XlaKernels& kernels);

}  // namespace hlofuse::scheduled
