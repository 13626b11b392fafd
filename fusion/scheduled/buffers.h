// Which arrays of a scheduled module share memory, and when each is live.
//
// This follows XLA's alias analysis. A value is one array, from the instruction that writes it to the last that reads
// it, whatever tuples, bitcasts and calls pass it on. A buffer is the values that buffer assignment must put in one
// place: a donated argument and its result, a loop's state, the results of a conditional's branches, and an array
// that is updated in place. Copy insertion has already run, so nothing but the schedule keeps them apart.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/hlo/instruction_view.h"

namespace hlofuse::scheduled {

using ValueId = Id<struct ValueTag>;
using BufferId = Id<struct BufferTag>;
// A place in the schedule, with each callee laid out once inside its caller.
using Time = uint32_t;

struct Value {
  InstructionRef definer;
  const Shape* shape = nullptr;
  BufferId buffer = {};
  Time written = 0;
  Time last_read = 0;
  bool is_result = false;  // Of the entry.
};

struct Buffer {
  std::vector<ValueId> values;
  bool holds_argument = false;
  bool holds_constant = false;
  bool holds_result = false;
  bool is_donated = false;

  bool is_read_only() const { return holds_constant || (holds_argument && !is_donated); }
};

struct Overwrite {
  Time time;
  ValueId old;
  ValueId written;
};

// What is known of one instruction.
struct Site {
  uint32_t first_leaf = 0;  // In Buffers::leaves.
  uint32_t leaf_count = 0;
  uint32_t first_state = 0;  // Of a loop: its state on entry to each trip, with as many leaves.
  Time begin = 0;
  Time end = 0;  // After its callees.
};

struct Buffers {
  // The values of an instruction's arrays, depth first.
  std::span<const ValueId> Of(InstructionRef ref) const {
    const Site& found = site(ref);
    return std::span(leaves).subspan(found.first_leaf, found.leaf_count);
  }
  std::span<const ValueId> StateOf(InstructionRef loop) const {
    return std::span(leaves).subspan(site(loop).first_state, site(loop).leaf_count);
  }
  const Site& site(InstructionRef ref) const { return sites[ref.computation][ref.instruction]; }
  const Buffer& BufferOf(ValueId value) const { return buffers[values[value].buffer]; }
  bool SharesBuffer(ValueId value) const { return BufferOf(value).values.size() > 1; }
  // What the instruction and its callees overwrite.
  std::span<const Overwrite> OverwritesIn(InstructionRef ref) const;

  IdVector<ValueId, Value> values;
  IdVector<BufferId, Buffer> buffers;
  IdVector<ComputationId, IdVector<InstructionId, Site>> sites;  // Empty for what no schedule runs.
  std::vector<ValueId> leaves;
  std::vector<Overwrite> overwrites;     // In order.
  std::vector<InstructionRef> timeline;  // By time.
};

inline constexpr int kMaxScheduleDepth = 128;  // Of loops, branches and calls.

// The target of a custom call that carries PTX, as it is written.
inline constexpr std::string_view kPtxCallTarget = "\"__gpu$xla.gpu.ptx\"";

// Fails, naming the instruction, unless the module is scheduled and safe: no value is read once its buffer holds
// another, nothing writes to a constant or to an argument that was not donated, and a PTX call declares each operand
// that it overwrites. The module must be verified.
absl::StatusOr<Buffers> CheckBuffers(const Module& module);

// The same for any module, taken in the order in which it stands. Values that share a buffer may be live at once.
absl::StatusOr<Buffers> FollowBuffers(const Module& module);

// values.cc: all but the times and the overwrites.
absl::StatusOr<Buffers> FindValues(const Module& module);

// The computations that a loop, a conditional or a call runs: the condition and the body, or the branches in order.
absl::InlinedVector<ComputationId, 2> ScheduledCallees(const Instruction& instruction);

// Whether it only gives memory another name, so that its place in the schedule does not matter.
bool IsRenaming(const Instruction& instruction);

}  // namespace hlofuse::scheduled
