// All that an emitter is told: what each block of a kernel computes, in which order, and where it keeps it.
//
// A kernel is a row of parts, each on its own range of blocks. A block takes a tile of its part, and runs the part's
// stages on it. In a stage its threads cover a box of elements, and write some ops' values to their buffers. A later
// stage reads those buffers in place of computing the ops again. The last block to finish a set of parts may go on to
// run an epilogue, which is a part with a single tile.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <vector>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/kernel_plan.h"
#include "hlofuse/fusion/native/body.h"

namespace hlofuse::native {

// The indices that a tile has along one dimension: `extent` of them, from `step` * coordinate + `offset`.
struct Range {
  int64_t size = 1;  // Of the whole dimension.
  int64_t extent = 1;
  size_t axis = 0;  // Which of the tile's coordinates. One past the last is the tile's number.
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
  kWindow,       // The part of a result that an update replaces, or that one operand of a concatenate fills.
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
  OpId owner;      // The update or the concatenate of a window, or the reduce of an accumulator.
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
  int64_t swap_slots = 0;     // Of a loop's state: how much further on it lies in every other trip.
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
  Emitter emitter = Emitter::kLoop;  // Or kReduction, kConcatenate, kScatter or kScan.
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

  // Of a reduction, whose `writes` are in step with the operands. A scan has only the fold.
  Fold fold;
  absl::InlinedVector<OpId, 2> reduces;
  absl::InlinedVector<BufferId, 2> reduced_writes;

  std::span<const OpId> folded() const { return emitter == Emitter::kScan ? std::span(&hero, 1) : reduces; }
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

// A scatter's few elements, in shared memory. A block adds its own updates up there, and then adds those to the result.
struct Bins {
  BufferId window;
  int64_t copies = 1;  // Of each bin, side by side, so that the threads of a warp do not meet.
  int64_t at = 0;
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
  std::vector<Bins> bins = {};
  size_t epilogue = kNoEpilogue;
  int64_t counter_at = 0;  // Of an epilogue: where in the scratch memory its blocks count themselves.

  int64_t tile_count() const { return ProductOf(grid); }
};

// How a kernel's one part runs a loop. If the part has no stages, each thread has a row in its registers.
struct Recurrence {
  // Unless an array is split into the rows, every thread or block has all of it. A thread's row may be several runs of
  // memory, between which lie those of all the other rows.
  struct Row {
    bool is_split = false;
    int64_t run = 0;
  };
  struct State {
    Carried carried;
    Row row;
  };
  struct Window {
    BufferId buffer;
    Row row;
  };

  int64_t rows = 1;
  OpId test;  // The loop goes on while one of these elements is true. None if the trips are known.
  Row test_row = {};
  std::vector<State> states = {};
  std::vector<Window> stacks = {};  // Only for threads.
  int64_t unroll = 1;               // Likewise: the trips that are written out in a row.
  // For blocks. Some stages come before the trips, some in each before the test and after it, and some at the end.
  size_t first_test_stage = 0;
  size_t first_trip_stage = 0;
  size_t first_end_stage = 0;
  BufferId tested = {};
  // Estimates of a trip: in this kernel, and at best in several, without their launches.
  double trip_ns = 0;
  double least_trip_ns_apart = 0;
};

// Each block goes through a run of one row. It gathers in shared memory the elements that come before the last one that
// it keeps, and sorts them when there are many. The row's last block to arrive does the same with what all have kept.
// Short rows go to teams of threads instead, which hold them in registers.
struct TopK {
  struct Array {
    OpId leaf;
    int64_t shared_at = 0;
    int64_t scratch_at = 0;  // After a counter for each row.
  };

  OpId sort;
  int64_t rows = 1;
  int64_t length = 0;
  int64_t count = 0;  // That are kept.
  bool keeps_end = false;
  int64_t blocks = 0;
  int64_t team_size = 0;  // Zero for long rows.
  int64_t vector_width = 1;
  int64_t vectors_per_turn = 1;
  int64_t run = 0;
  int64_t blocks_per_row = 1;
  int64_t most_unsorted = 0;  // Slots in use at the start of a turn.
  int64_t positions_at = 0;   // Where each element was, which settles ties.
  std::vector<Array> arrays = {};
};

// Each block takes some elements of the scatters' results, and a warp folds the updates of each. Shared memory starts
// with where each segment begins.
struct Segments {
  struct Total {
    OpId scatter;
    int64_t shared_at = 0;
  };

  int64_t count = 0;
  int64_t updates = 0;
  int64_t of_block = 0;  // Equally many for each warp.
  int64_t unroll = 1;    // The updates that a thread takes at once, while the segment has that many left.
  int64_t tail_unroll = 1;
  std::vector<Total> totals;

  int64_t blocks() const { return CeilDiv(count, of_block); }
};

// Each block takes a tile of one row, and each of its warps a stretch of that. The scratch memory is all counters, in
// words of 64 bits: one for the blocks that have finished, and then the published totals.
struct LongScan {
  struct Level {
    int64_t first_word = 0;
    int64_t of_row = 0;
  };

  OpId window = {};  // The tree's first. Its operand has the rows.
  OpId totals;
  int64_t rows = 1;
  int64_t length = 0;
  int64_t kept = 0;  // Of each row, in the totals.
  int64_t vector_width = 1;
  int64_t turns = 1;  // The vectors that a thread holds.
  int64_t tiles_of_row = 1;
  std::vector<Level> levels = {};  // For the totals of single tiles, of 32, of 1,024 and so on.
  int64_t word_count = 1;
};

// A block takes a strip of each of two axes: its threads lie along one, and loop over the other. The scratch memory
// starts with a counter for each strip, and one for all blocks.
struct Pairs {
  enum class Keeps : uint8_t { kThreadAxis, kLoopAxis, kNeither };
  static constexpr int64_t kUnroll = 8;  // Of the loops over partial sums and results.

  struct Sum {
    OpId reduce;
    OpId source;  // Behind any reduces that come first. It has both axes.
    size_t thread_dimension = 0;
    size_t loop_dimension = 0;
    DimensionList strides = {};  // In the reduce's memory, for each of the source's dimensions. Zero if it is reduced.
    Keeps keeps = Keeps::kNeither;
    int64_t partials = 0;  // Arrays like the reduce, in the scratch memory.
    int64_t partials_at = 0;
  };

  int64_t thread_axis = 0;
  int64_t loop_axis = 0;
  int64_t thread_strips = 0;
  int64_t loop_strips = 0;
  int64_t turns = 0;
  std::vector<Sum> sums;
  std::vector<BufferId> totals;  // By sum.
  std::vector<BufferId> results;

  int64_t counter_count() const { return thread_strips + loop_strips + 1; }
  int64_t KeptAxis(const Sum& sum) const {
    return sum.keeps == Keeps::kThreadAxis ? thread_axis : sum.keeps == Keeps::kLoopAxis ? loop_axis : 1;
  }
};

struct Blueprint {
  IdVector<BufferId, Buffer> buffers;
  std::vector<Part> parts;  // Those of one epilogue are together.
  std::vector<Part> epilogues;
  // For each result, the input whose buffer it overwrites, or none.
  std::vector<OpId> overwritten;
  int64_t registers_per_thread = 0;  // An estimate.
  std::optional<Recurrence> recurrence = std::nullopt;
  // A kernel with one of these has no parts.
  std::optional<TopK> top_k = std::nullopt;
  std::optional<Segments> segments = std::nullopt;
  std::optional<LongScan> long_scan = std::nullopt;
  std::optional<Pairs> pairs = std::nullopt;
};

// What the plan of a kernel for our own emitters carries.
struct Lowering {
  Body body;
  Blueprint blueprint;
  std::map<ComputationId, Body> callees;  // What its ops, and theirs, apply to scalars.
};

// Sums and products of narrow floats are kept in f32 until they are complete.
ElementType AccumulatorType(const Body& body, OpId leaf);

inline constexpr int64_t kMaxBlocks = std::numeric_limits<int32_t>::max();  // Hardware.

inline constexpr int64_t kLineBytes = 128;  // Of the first cache.

// A value takes whole bytes outside the kernel's arguments.
constexpr int SlotBits(ElementType type) { return 8 * ByteWidth(type); }

// Arrays in shared and scratch memory start where a vector can.
inline constexpr int64_t kVectorBytes = 16;
constexpr int64_t SharedArrayBytes(int64_t slots, int slot_bits) {
  return RoundUp(slots * slot_bits / 8, kVectorBytes);
}

int64_t SharedBytesOf(const Buffer& buffer);
int64_t SharedBytesOf(const Bins& bins, const Op& scatter);
// Narrow types are widened to a word, for which there are atomic instructions.
ElementType BinType(ElementType type);

}  // namespace hlofuse::native
