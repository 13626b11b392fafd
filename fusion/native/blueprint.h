// All that an emitter is told: what each block of a kernel computes, in which order, and where it keeps it.
//
// A kernel is a row of parts, each on its own range of blocks. A block takes a tile of its part, and runs the part's
// stages on it. In a stage its threads cover a box of elements, and write some ops' values to their buffers. A later
// stage reads those buffers in place of computing the ops again. The last block to finish a set of parts may go on to
// run an epilogue, which is a part with a single tile.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/kernel_plan.h"
#include "hlofuse/fusion/native/body.h"

namespace hlofuse::native {

// The indices that a tile has along one dimension: `extent` of them, from `step` * coordinate + `offset`.
struct Range {
  int64_t size = 1;  // Of the whole dimension.
  int64_t extent = 1;
  size_t axis = 0;  // Which of the tile's coordinates.
  int64_t step = 0;
  int64_t offset = 0;
  bool wraps = false;  // An index outside the dimension goes round. Otherwise it is skipped.

  friend bool operator==(const Range&, const Range&) = default;
};

// Some elements of an array whose memory is seen as having these dimensions, the most major first.
using Box = absl::InlinedVector<Range, 1>;

inline int64_t Volume(const Box& box) {
  int64_t volume = 1;
  for (const Range& each : box) volume *= each.extent;
  return volume;
}

// The strides of a box that is held without gaps.
inline DimensionList DenseStrides(const Box& box) {
  DimensionList strides(box.size(), 1);
  for (size_t d = box.size(); d-- > 1;) strides[d - 1] = strides[d] * box[d].extent;
  return strides;
}

enum class Place : uint8_t {
  kResult,
  kWindow,       // The part of a result that a dynamic-update-slice replaces.
  kScratch,      // Global memory, on the way to an epilogue.
  kShared,       // Shared memory.
  kAccumulator,  // Likewise, but each write is combined with what is there.
  // Of the thread that wrote the element. A value that is one for each row is in all threads of the row's team.
  kRegisters,
};

using BufferId = Id<struct BufferTag>;

struct Buffer {
  OpId op;
  Place place = Place::kResult;
  int64_t at = 0;  // A result's number, or else an offset in bytes.
  OpId owner;      // The dynamic-update-slice of a window, or the reduce of an accumulator.
  // Whether a reader finds here every element that it needs, and not only those in step with its own.
  bool any_index = false;
  int slot_bits = 0;
  // In shared memory: the elements that are held, and how many slots lie between neighbours.
  Box box;
  DimensionList strides;
  // If a thread's run of this many slots is too long for one access, the runs' first 16 bytes are all stored together,
  // and then their second. Each access of a warp then meets every bank once.
  int64_t interleaved_run = 0;
  int64_t layer_padding = 0;  // Slots between those layers, for readers that take 16 bytes each.
  BufferId same_memory;       // Set if this is only another view of that buffer.
};

// How a block's threads share a reduction.
struct Fold {
  ReductionDimensions shape;
  int64_t vector_width = 1;
  // The threads that lie side by side in memory: along a row, or across columns.
  int64_t lanes = 1;
  int64_t results_per_pass = 1;
  int64_t unroll = 1;               // The most vectors that a thread takes at once.
  bool ends_in_whole_team = false;  // If not, only the team's first thread goes on with a row's result.
  // Shared memory through which warps combine their results: `exchange_slots` for each reduced array.
  int64_t exchange_slots = 0;
  int64_t exchange_at = 0;
};

struct Stage {
  Emitter emitter = Emitter::kLoop;  // Or kReduction, kConcatenate or kScatter.
  OpId hero;
  Box box;  // Of a reduction, its results.
  int64_t vector_width = 1;
  int64_t unroll = 1;  // The most vectors that a thread takes at once.
  // If set, the box is one run of memory, and each team of this many threads takes `team_run` elements of it in a row.
  // Where that is one element, they all compute it.
  int64_t team_size = 0;
  int64_t team_run = 0;
  int64_t row_padding = 0;  // Elements after each row of the box, whose threads sit idle.
  bool waits = false;       // For a barrier.
  // The box leaves out dimensions of size 1. Only a tile that has index 0 in each of these ranges runs the stage.
  std::vector<Range> unit_ranges;
  absl::InlinedVector<BufferId, 2> reads;
  absl::InlinedVector<BufferId, 2> writes;

  // Of a reduction. Its `writes` are in step with the operands.
  Fold fold;
  absl::InlinedVector<OpId, 2> reduces;
  absl::InlinedVector<BufferId, 2> reduced_writes;
};

// A reduction that is spread over a part's blocks. Each folds its accumulator into a row of scratch memory. Whichever
// block brings the last row of a group folds that group, and so on until one row is left. The order of the additions
// does not depend on which block that is.
struct Spread {
  struct Level {
    Fold fold;         // Of one group.
    int64_t rows = 0;  // For each row of results.
    int64_t group_size = 0;
    int64_t rows_at = 0;  // In the scratch memory, as are the groups' counters.
    int64_t counters_at = 0;
  };

  BufferId accumulator;
  int64_t width = 1;  // Results in a row.
  Fold fold;
  std::vector<Level> levels;
  absl::InlinedVector<BufferId, 2> writes;
};

// Blocks count themselves in scratch memory, and learn who came last from the first word of shared memory.
inline constexpr int64_t kCounterBytes = 4;

struct Part {
  static constexpr size_t kNoEpilogue = ~size_t{0};

  DimensionList grid;  // The number of tiles along each axis.
  int64_t tiles_per_block = 1;
  int64_t block_count = 1;
  std::vector<Stage> stages;
  std::vector<Spread> spreads;
  size_t epilogue = kNoEpilogue;
  int64_t counter_at = 0;  // Of an epilogue: where in the scratch memory its blocks count themselves.

  int64_t tile_count() const { return ProductOf(grid); }
};

struct Blueprint {
  IdVector<BufferId, Buffer> buffers;
  std::vector<Part> parts;  // Those of one epilogue are together.
  std::vector<Part> epilogues;
  // For each result, the input whose buffer it overwrites, or none.
  std::vector<OpId> overwritten;
  int64_t registers_per_thread = 0;  // An estimate.
};

// What the plan of a kernel for our own emitters carries.
struct Lowering {
  Body body;
  Blueprint blueprint;
  std::map<ComputationId, Body> callees;  // What its ops, and theirs, apply to scalars.
};

// Sums and products of narrow floats are kept in f32 until they are complete.
ElementType AccumulatorType(const Body& body, OpId leaf);

// A value takes whole bytes outside the kernel's arguments.
constexpr int SlotBits(ElementType type) { return 8 * ByteWidth(type); }

// Arrays in shared and scratch memory start where a vector can.
inline constexpr int64_t kVectorBytes = 16;
constexpr int64_t SharedArrayBytes(int64_t slots, int slot_bits) {
  return RoundUp(slots * slot_bits / 8, kVectorBytes);
}

int64_t SharedBytesOf(const Buffer& buffer);

}  // namespace hlofuse::native
