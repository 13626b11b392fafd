// How one launch computes a group of instructions, and what that is estimated to cost.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"

#include "hlofuse/hlo/ids.h"

namespace hlofuse {

namespace native {
struct Lowering;
}

enum class Emitter : uint8_t {
  kLoop,
  kReduction,
  kTranspose,
  kConcatenate,
  kInPlaceUpdate,  // A dynamic-update-slice that writes only its update. XLA counts this as its loop emitter.
  kScatter,
  // Code generators that the planner never chooses, but finds in modules.
  kSort,
  kCustom,  // Also what a Backend's own matchers accept.
  kTriton,
  kCudnn,
  // Only our own emitters have these.
  kResident,            // A block keeps its rows on chip across several reductions.
  kSpreadReduction,     // Many blocks share a reduction, and the last of them finishes it.
  kTile,                // A block keeps a slab and its halo on chip.
  kWhile,               // A thread or a block takes its rows through all the trips of a loop.
  kScan,                // Threads share a running total.
  kTopK,                // Blocks keep the first few of what a sort would give.
  kSegmentedReduction,  // A warp folds each run of a scatter's sorted updates.
  kAllPairs,            // Work on each pair of two long axes is summed along both.
};

std::string_view Name(Emitter emitter);

// A range of a launch's blocks that all do the same kind of work.
struct KernelPart {
  Emitter emitter = Emitter::kLoop;
  InstructionRef hero;  // The instruction that decides how threads map to elements; for a loop, the first root.
  int64_t block_count = 1;
  int64_t vector_width = 1;  // Adjacent elements that a thread handles together.
};

inline constexpr int64_t kMaxRegistersPerThread = 255;  // Hardware.

struct KernelPlan {
  absl::InlinedVector<KernelPart, 1> parts;  // Laid end to end in the grid.
  int64_t threads_per_block = 1;
  int64_t shared_memory_bytes = 0;
  // The inputs that are overwritten: root i shares the buffer of the i-th of these, if that is set.
  absl::InlinedVector<InstructionRef, 1> updated_inputs;
  // Global memory through which blocks combine their results. It must be zero before the first launch.
  int64_t scratch_bytes = 0;
  // What an emitter needs beyond the above. It is set only on the way to one.
  std::shared_ptr<const native::Lowering> lowering = nullptr;
  // The name of the Backend's matcher that accepted the group; empty if one of ours did.
  std::string matcher = {};

  Emitter emitter() const { return parts.front().emitter; }
  std::string_view emitter_name() const { return matcher.empty() ? Name(emitter()) : matcher; }
  int64_t block_count() const {
    int64_t count = 0;
    for (const KernelPart& each : parts) count += each.block_count;
    return count;
  }
};

// A model's estimates, not measurements.
struct Cost {
  int64_t time_ps = 0;    // Picoseconds, the launch included.
  double bytes_read = 0;  // Each input element that is needed counts once.
  double bytes_written = 0;
  double flops = 0;  // Weighted by each op's latency, and counting recomputation.
  // Only for our own emitters: arithmetic on elements, unweighted; and the bytes of all loads, cached or not.
  double operations = 0;
  double bytes_loaded = 0;
  int64_t launch_ps = 1'000'000;  // The part of the time that even an empty kernel takes.

  double time_us() const { return static_cast<double>(time_ps) * 1e-6; }
  double bytes() const { return bytes_read + bytes_written; }
};

}  // namespace hlofuse
