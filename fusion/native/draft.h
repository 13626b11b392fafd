// A blueprint while it is being made, and the steps that make it. match.cc runs them in the order of this file.
#pragma once

#include <cstdint>
#include <vector>

#include "hlofuse/fusion/device.h"
#include "hlofuse/fusion/native/blueprint.h"
#include "hlofuse/fusion/native/op_table.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse::native {

// What a draft may keep on chip. When it does not fit, the next is tried; the last always fits.
enum class Residency : uint8_t {
  kHalos,       // Values that are read at several indices, in boxes that overlap those of other blocks.
  kEverything,  // Those values in runs of memory, and whatever two stages both need.
  kInputs,      // Of what two stages need, only the inputs.
  kReductions,  // Only the results of reductions.
  kNothing,     // Each thread works alone.
};

// An op that some stage exists for.
struct StageOutput {
  enum class Kind : uint8_t { kElements, kWindow, kScatter, kReduce, kSpread, kScan };

  OpId op;
  Kind kind = Kind::kElements;
  OpId looped;              // The op that its threads run over.
  bool is_kept = false;     // Whether its users read its buffer. If not, they compute it for themselves.
  bool ends_small = false;  // Whether it and all that follows it are small enough for one block.
  bool in_epilogue = false;
  bool read_in_part = false;
  bool read_by_epilogue = false;
  int level = 0;                      // The number of kept values on its longest path.
  int64_t partitions = 0;             // As in a Link, from the kept values that it reads. Zero if there are none.
  std::span<const uint32_t> results;  // The numbers of those that it is.
  OpId concatenate = {};              // Set if it goes straight to its place in that result,
  uint32_t concatenated_result = 0;   // which has this number.

  // Those that its stage follows. An update in place leaves its array alone.
  std::span<const Link> Links(const Body& body) const {
    return body.links(op).subspan(kind == Kind::kWindow || kind == Kind::kScatter ? 1 : 0);
  }
};

// Totals over all of a stage's blocks.
struct Work {
  int level = 0;
  int64_t elements = 0;
  // Whether a block's elements are a run of memory, as they are not in most column reductions.
  bool is_contiguous = true;
  double flops = 0;
  double operations = 0;
  double code_size = 0;
  // Of those two, what serves a whole row of elements: an index of a gather or a scatter, or a broadcast's operand.
  double row_flops = 0;
  double row_code_size = 0;
  int64_t row_length = 0;  // A divisor of such rows' lengths.
  double loads = 0;
  double bytes_reloaded = 0;     // What an earlier stage of the block has read too, and could not keep.
  double scattered_lines = 0;    // The cache lines that strided loads meet.
  double contended_atomics = 0;  // In a row, on the average sector of a scatter's result.
  double bytes_loaded = 0;
  double bytes_from_memory = 0;  // The rest come from a cache.
  double bytes_strided = 0;      // What strided loads draw from the cache beyond their own bytes.
  double bytes_written = 0;
  // Of the elements that are read or written as vectors.
  int narrowest_bits = 0;
  int widest_bits = 0;
  int column_inputs = 0;  // Small ones that each lane reads its own element of.
  bool has_inner_loop = false;
  bool loops_along_memory = false;
};

struct PartDraft {
  explicit PartDraft(WorkingMemory& memory) : work(&memory), shared(&memory) {}

  Part part;
  std::pmr::vector<Work> work;  // One for each stage.
  bool is_epilogue = false;
  bool has_boxes = false;  // If not, a tile is a whole number of partitions.
  int64_t partitions = 1;
  int64_t resident_words = 0;  // The most that a thread keeps of its row between stages.
  std::pmr::vector<BufferId> shared;
};

struct Draft {
  const Body& body;
  const Device& device;
  WorkingMemory& memory;
  Residency residency;
  int64_t most_shared_bytes;
  bool keeps_elements = true;         // If not, only reductions are kept for their users.
  bool keeps_all_reductions = false;  // For TileWithBoxes.

  std::pmr::vector<StageOutput> outputs{&memory};  // Users come first.
  OpTable<int> output_of{body, memory, -1};        // Negative for other ops.
  bool wants_halos = false;
  bool wants_boxes = false;                    // A reduction could not be kept for its users in runs of memory.
  bool scans_all_windows = true;               // No thread loops over one.
  bool has_untiled_transpose = false;          // In a part whose tiles must be runs.
  std::pmr::vector<PartDraft> parts{&memory};  // The epilogues come last.
  IdVector<BufferId, Buffer> buffers;
  std::vector<OpId> overwritten;
  std::vector<BufferId> states;  // Of a loop. Any stage but the first can read them.
  double bytes_needed = 0;
  int64_t inputs_read = 0;
  int live_words = 0;  // The most 32-bit values that one element keeps at once.
  int64_t threads = 0;
  int64_t shared_memory_bytes = 0;
  int64_t scratch_bytes = 0;

  const StageOutput* OutputOf(OpId id) const {
    return output_of[id] < 0 ? nullptr : &outputs[static_cast<size_t>(output_of[id])];
  }
  int64_t LoopSize(const StageOutput& output) const { return body[output.looped].size; }
};

// Whether so many blocks are enough for so many elements.
inline bool EnoughBlocks(int64_t blocks, int64_t elements, const Device& device) {
  return blocks >= device.core_count || elements / blocks <= kTuning.one_block_elements;
}

// Link::partitions, between the runs that the output's tiles cover and an operand.
int64_t PartitionsOfOperand(const Body& body, const StageOutput& output, const Link& link);

// Whether the op moves elements so far that they should pass through shared memory.
bool IsTiledTranspose(const Body& body, OpId id);
BufferId AddSharedBuffer(Draft& draft, PartDraft& part, Buffer buffer);
// The input that a dynamic-update-slice or a scatter, which is a result, can overwrite. None if that would be a race.
OpId BufferToOverwrite(const Body& body, OpId update);
// Finds the results, the reductions that threads share, and the values that are worth keeping.
Verdict FindStageOutputs(Draft& draft);
// Puts the outputs into parts, and takes each part through the next two steps.
void FormParts(Draft& draft);
// Gives the outputs stages and buffers.
void FormStages(Draft& draft, PartDraft& part, std::span<const StageOutput*> outputs);
// Gives a part with transposes its boxes, and stages that bring their operands into shared memory.
void TileTransposes(Draft& draft, PartDraft& part);
// Whether the results all have one shape, and no output reduces or updates.
bool CanTileWithHalos(const Draft& draft);
// For Residency::kHalos, in the place of FormParts. Returns false if not even the smallest tile fits.
bool TileWithHalos(Draft& draft);
// In the place of FormParts too. Returns false if the reductions leave no boxes that fill the device.
bool TileWithBoxes(Draft& draft);
// Counts each stage's work, tells it which buffers to read, and keeps what several stages would compute.
void TallyWork(Draft& draft);
// Sets the block size, and each part's tiles, vector widths and folds. Returns false if a tile would
// straddle two rows of a spread's results.
bool ChooseGeometry(Draft& draft);
// Places barriers, shared memory and scratch memory.
void Allocate(Draft& draft);

}  // namespace hlofuse::native
