// Chooses how many threads a block has, how much of its part it takes, and how wide its threads' vectors are.

#include <algorithm>
#include <numeric>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/native/bins.h"
#include "hlofuse/fusion/native/draft.h"
#include "hlofuse/fusion/native/folds.h"
#include "hlofuse/fusion/native/price.h"
#include "hlofuse/fusion/native/registers.h"
#include "hlofuse/fusion/native/rows.h"
#include "hlofuse/fusion/tuning.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse::native {
namespace {

// Hardware.
constexpr int64_t kVectorBits = 8 * kVectorBytes;
constexpr int64_t kMostBitsPerThread = 256;  // A sector. Beyond it, one load of a warp leaves sectors untouched.
constexpr int kBankBits = 32;
constexpr int64_t kBanks = 32;
constexpr int kVectorAtomicsCapability = 90;  // From then on an atomic add takes a vector, and before it a word.

int64_t LargestDivisor(int64_t number, int64_t most) {
  int64_t divisor = std::clamp<int64_t>(most, 1, number);
  while (number % divisor != 0) --divisor;
  return divisor;
}

class Geometer {
 public:
  Geometer(Draft& draft, PartDraft& part)
      : draft_(draft),
        body_(draft.body),
        device_(draft.device),
        draft_part_(part),
        part_(part.part),
        main_(static_cast<size_t>(std::ranges::max_element(part.work, {}, &Work::elements) - part.work.begin())) {}

  int64_t elements() const { return draft_part_.work[main_].elements; }

  int64_t WantedThreads() const {
    if (draft_.keeps_all_reductions)
      return std::clamp(PowerOfTwoAbove(elements() / part_.tile_count() / kTuning.most_lanes), kTuning.least_threads,
                        kTuning.usual_threads);
    if (draft_part_.has_boxes)
      return Volume(part_.stages[main_].box) <= 8 * kTuning.transpose_threads ? kTuning.transpose_threads
                                                                              : kTuning.usual_threads;
    const int64_t vectors = CeilDiv(elements(), WidestVector(main_));
    const int64_t per_block = std::min(vectors, vectors / draft_part_.partitions * LeastPartitions());
    const bool has_few_blocks = draft_part_.partitions / LeastPartitions() < device_.core_count;
    // Where there are blocks enough, a core must have room for two.
    const int64_t registers = RegisterLimitFor(RegistersOfStage(draft_, draft_part_, main_, WidestVector(main_), 1));
    const bool fits = has_few_blocks ? draft_.live_words < kTuning.vector_registers
                                     : 2 * registers * kTuning.most_threads <= kRegistersPerCore;
    if (per_block > (has_few_blocks ? 2 : 8) * kTuning.usual_threads && fits) return kTuning.most_threads;
    const bool spreads_out = IsHeavyLoop(main_) && vectors / kTuning.usual_threads < device_.core_count;
    return std::clamp(PowerOfTwoAbove(vectors), device_.warp_size,
                      spreads_out ? kTuning.least_threads : kTuning.usual_threads);
  }

  void Run() {
    part_.bins = PlanBins(draft_, draft_part_);
    if (draft_part_.has_boxes) {
      for (size_t at = 0; at < part_.stages.size(); ++at)
        part_.stages[at].emitter == Emitter::kReduction ? SizeReduction(at) : SizeBoxStage(at);
    } else if (const std::optional<ResidentRows> rows = FindResidentRows(draft_, draft_part_);
               !rows || !KeepInRegisters(*rows)) {
      SizeRuns(PartitionsPerTile(nullptr));
    }
    for (const Stage& each : part_.stages) InterleaveWrites(each);
    ChooseTilesPerBlock();
    for (Spread& each : part_.spreads) PlanSpread(draft_, part_, each);
  }

 private:
  // How many of a scatter's updates are sure to be adjacent and aligned, and can be added by one instruction.
  int64_t AtomicLanes(OpId id) const {
    const Op& scatter = body_[id];
    const Shape& array = *scatter.shape;
    const Shape& updates = *body_[body_.operand(id, 2)].shape;
    const bool has_vectors = device_.compute_capability >= kVectorAtomicsCapability;
    const bool is_packed = array.type == ElementType::kF16 ||
                           (has_vectors && (array.type == ElementType::kBF16 || array.type == ElementType::kF32));
    if (!is_packed || array.rank() == 0 || SimpleCombiner(body_.module(), *scatter.instruction) != Opcode::kAdd)
      return 1;
    const int64_t minor = array.minor_to_major.front();
    const bool is_indexed =
        std::ranges::count(scatter.instruction->attributes().List(AttributeKey::kScatterDimsToOperandDims), minor) > 0;
    if (is_indexed || updates.minor_to_major.front() != minor + 1) return 1;
    return std::gcd(std::gcd(array.size_of(minor), updates.size_of(minor + 1)),
                    (has_vectors ? kVectorBits : kBankBits) / BitWidth(array.type));
  }

  bool IsHeavyLoop(size_t at) const {
    const Work& work = draft_part_.work[at];
    return part_.stages.size() == 1 && part_.stages[at].emitter != Emitter::kReduction &&
           work.flops - work.row_flops > kTuning.heavy_element_flops * static_cast<double>(work.elements);
  }

  int64_t WidestVector(size_t at) const {
    const Work& work = draft_part_.work[at];
    const Stage& stage = part_.stages[at];
    const int narrowest = work.narrowest_bits == 0 ? 32 : work.narrowest_bits;
    int64_t width =
        std::min({kTuning.most_lanes, kVectorBits / narrowest, kMostBitsPerThread / std::max(work.widest_bits, 1)});
    width = PowerOfTwoBelow(work.has_inner_loop ? std::min<int64_t>(width, 4) : width);
    // Atomic updates coalesce only if a warp's are adjacent, so a thread takes no more than one instruction does.
    if (stage.emitter == Emitter::kScatter && part_.bins.empty() && !HasUniqueIndices(*body_[stage.hero].instruction) &&
        !(AddsUpRuns(body_, stage.hero) &&
          work.elements == body_[body_.operand(stage.hero, 1)].shape->dimensions.front()))
      width = std::min(width, AtomicLanes(stage.hero));
    while (width > 1 && (width * draft_.live_words > kTuning.vector_registers ||
                         static_cast<double>(width) * work.code_size > kTuning.vector_code_size))
      width /= 2;
    // A thread computes its lanes one after another.
    while (width > 1 && IsHeavyLoop(at) &&
           work.elements / width < kTuning.blocks_per_core * kTuning.usual_threads * device_.core_count)
      width /= 2;
    return width;
  }

  int64_t Unroll(size_t at, int64_t width) const {
    const Work& work = draft_part_.work[at];
    if (work.has_inner_loop) return 1;
    const double vector_code = static_cast<double>(width) * std::max(1.0, work.code_size - work.row_code_size);
    const int64_t limit = RegisterLimitFor(RegistersOfStage(draft_, draft_part_, at, width, 1));
    int64_t unroll = std::min(kTuning.most_unroll, std::max<int64_t>(1, kTuning.unrolled_elements / width));
    while (unroll > 1 && (static_cast<double>(unroll) * vector_code > kTuning.unrolled_code_size ||
                          RegisterLimitFor(RegistersOfStage(draft_, draft_part_, at, width, unroll)) > limit)) {
      unroll /= 2;
    }
    return unroll;
  }

  // Where most of the work is what a whole row shares, a warp stays in one row for this many turns.
  int64_t VectorsInOneRow(size_t at, int64_t width) const {
    const Work& work = draft_part_.work[at];
    const Emitter emitter = part_.stages[at].emitter;
    if (work.has_inner_loop || 2 * work.row_flops < work.flops || work.row_length % (device_.warp_size * width) != 0 ||
        emitter == Emitter::kReduction || emitter == Emitter::kConcatenate) {
      return 1;
    }
    return std::gcd(kTuning.vectors_per_row_lookup, work.row_length / (device_.warp_size * width));
  }

  // A column reduction wants a warp's width of columns, or all that there are.
  int64_t LeastPartitions() const {
    int64_t least = 1;
    for (size_t at = 0; at < part_.stages.size(); ++at) {
      const ReductionDimensions& shape = part_.stages[at].fold.shape;
      if (shape.is_row) continue;
      const int64_t results = shape.major * shape.minor;
      const int64_t width = std::gcd(WidestVector(at), shape.minor);
      int64_t columns = device_.warp_size * width;
      while (columns > device_.warp_size && results / columns < 2 * device_.core_count) columns /= 2;
      least = std::max(least, CeilDiv(std::min(columns, shape.minor), results / draft_part_.partitions));
    }
    return least;
  }

  int64_t PartitionsPerTile(const ResidentRows* rows) const {
    const int64_t partitions = draft_part_.partitions;
    const int64_t per_partition = elements() / partitions;
    const Stage& stage = part_.stages[main_];
    const int64_t width = std::gcd(WidestVector(main_), elements());
    const bool reduces = stage.emitter == Emitter::kReduction || rows != nullptr;
    // Each thread has 16 bytes or more in flight, and several times that where a reduction follows.
    const int64_t per_thread =
        std::max(std::max<int64_t>(width, draft_part_.work[main_].has_inner_loop ? 1 : 4) *
                     (reduces || (stage.emitter == Emitter::kScatter && AddsUpRuns(body_, stage.hero)) ? 4 : 1),
                 width * VectorsInOneRow(main_, width));
    int64_t count = PowerOfTwoBelow(draft_.threads * per_thread / per_partition);
    // Each thread that shares a row adds shuffles. More blocks pay for that only by having more loads in flight.
    const bool loads_at_once = stage.fold.shape.is_row && reduces && width * Unroll(main_, width) >= per_thread / 2;
    const int64_t least_blocks =
        loads_at_once ? 3 * device_.core_count / 2 : kTuning.blocks_per_core * device_.core_count;
    while (count * per_partition > draft_.threads * width && partitions / count < least_blocks && count > 1) count /= 2;
    while (rows != nullptr && count > 1 &&
           count * rows->length * rows->words > draft_.threads * kTuning.modest_resident_words)
      count /= 2;
    int64_t bytes = 0;
    for (const BufferId each : draft_part_.shared) {
      if (rows == nullptr || std::ranges::count(rows->buffers, each) == 0)
        bytes += body_[draft_.buffers[each].op].size / partitions * draft_.buffers[each].slot_bits / 8;
    }
    while (count > 1 && count * bytes > kTuning.modest_shared_bytes) count /= 2;
    const int64_t least = LeastPartitions();
    count = std::max(count / least, int64_t{1}) * least;
    if (partitions / count >= kMaxBlocks) count *= PowerOfTwoAbove(partitions / count / kMaxBlocks + 1);
    return SpreadRows() > 1 ? LargestDivisor(partitions / SpreadRows(), count) : std::min(count, partitions);
  }

  // The rows of results that the part's spreads have. No block may work on two.
  int64_t SpreadRows() const {
    int64_t rows = 1;
    for (const Spread& each : part_.spreads)
      rows = std::lcm(rows, body_[draft_.buffers[each.accumulator].owner].size / each.width);
    return rows;
  }

  void SizeRuns(int64_t count) {
    const int64_t partitions = draft_part_.partitions;
    const auto run_of = [&](int64_t size) {
      const int64_t extent = size / partitions * count;
      return Box{{size, extent, 0, extent}};
    };
    part_.grid = {CeilDiv(partitions, count)};
    for (const BufferId id : draft_part_.shared) {
      Buffer& buffer = draft_.buffers[id];
      buffer.box = run_of(body_[buffer.op].size);
      buffer.strides = {1};
    }
    for (size_t at = 0; at < part_.stages.size(); ++at) {
      Stage& stage = part_.stages[at];
      if (stage.emitter == Emitter::kReduction) {
        stage.box = run_of(body_[stage.hero].size);
        SizeReduction(at);
        continue;
      }
      stage.box = run_of(draft_part_.work[at].elements);
      if (stage.emitter == Emitter::kScan) {
        stage.fold = PlanScan(draft_, stage.fold.shape, stage.box.front().extent, WidestVector(at));
        stage.vector_width = stage.fold.vector_width;
        continue;
      }
      SizeBoxStage(at);
      if (stage.emitter == Emitter::kConcatenate) SizeConcatenate(stage);
      const Range& run = stage.box.front();
      const int64_t turns = VectorsInOneRow(at, stage.vector_width);
      if (turns > 1 && run.extent == draft_.threads * stage.vector_width * turns) {
        stage.unroll = turns;
        stage.team_size = device_.warp_size;
        stage.team_run = device_.warp_size * stage.vector_width * turns;
      }
    }
  }

  void SizeReduction(size_t at) {
    Stage& stage = part_.stages[at];
    stage.fold = PlanFold(draft_, stage.fold.shape, stage.box.front().extent, WidestVector(at), stage.reduces);
    // Over a row of four vectors a team's shuffles cost more than its loads, and one thread has them all in flight.
    if (stage.fold.shape.is_row && stage.fold.lanes == 4 && stage.fold.shape.minor == 4 * stage.fold.vector_width &&
        stage.writes.empty() && stage.reads.empty() && stage.box.front().extent >= draft_.threads) {
      stage.fold.lanes = 1;
      stage.fold.results_per_pass = draft_.threads;
    }
    stage.vector_width = stage.fold.vector_width;
    stage.fold.unroll = stage.unroll = std::min(Unroll(at, stage.vector_width), TurnsOf(draft_, stage.fold));
  }

  // Every stage along the rows gives a thread the same elements, in straight code. Returns whether they fit.
  bool KeepInRegisters(const ResidentRows& rows) {
    using enum ResidentRows::Role;
    int64_t width = std::gcd(kVectorBits / 16, rows.length);
    double code_size = 0;
    for (size_t at = 0; at < rows.roles.size(); ++at) {
      if (rows.roles[at] != kAlongRow) continue;
      const Work& work = draft_part_.work[at];
      if (work.narrowest_bits > 0 || work.has_inner_loop) width = std::min(width, WidestVector(at));
      code_size += work.code_size - work.row_code_size;
    }
    const int64_t count = PartitionsPerTile(&rows);
    Fold fold = PlanFold(draft_, {true, 1, draft_part_.partitions, rows.length}, count, width, {});
    fold.unroll = TurnsOf(draft_, fold);
    fold.ends_in_whole_team = true;
    const int64_t words = fold.unroll * width * rows.words;
    // Without values along the row, its length does not matter.
    if (count > fold.results_per_pass || words > kTuning.most_resident_words ||
        (words > 0 && static_cast<double>(fold.unroll * width) * code_size > kTuning.vector_code_size)) {
      return false;
    }
    SizeRuns(count);
    draft_part_.resident_words = words;
    for (const BufferId each : rows.buffers) draft_.buffers[each].place = Place::kRegisters;
    for (size_t at = 0; at < rows.roles.size(); ++at) {
      if (rows.roles[at] == kOther) continue;
      Stage& stage = part_.stages[at];
      stage.vector_width = rows.roles[at] == kAlongRow ? width : 1;
      stage.unroll = rows.roles[at] == kOncePerRow ? 1
                     : words > 0                   ? fold.unroll
                                                   : std::min(fold.unroll, Unroll(at, width));
      if (stage.emitter == Emitter::kReduction) {
        stage.fold = fold;
        stage.fold.unroll = stage.unroll;
      } else {
        stage.team_size = fold.lanes;
        stage.team_run = rows.roles[at] == kAlongRow ? rows.length : 1;
      }
    }
    return true;
  }

  // The threads run over the largest operand, and a vector must not straddle a row of any.
  void SizeConcatenate(Stage& stage) {
    const Op& hero = body_[stage.hero];
    Range& range = stage.box.front();
    range.size = 1;
    for (const Link& each : body_.links(stage.hero)) {
      const Shape& shape = *body_[each.operand].shape;
      range.size = std::max(range.size, shape.element_count);
      int64_t row = 1;
      for (const int64_t d : hero.shape->minor_to_major) {
        row *= shape.size_of(d);
        if (d == hero.instruction->dimensions().front()) break;
      }
      stage.vector_width = std::gcd(stage.vector_width, row);
    }
    range.extent = range.step = std::min(range.extent, range.size);
    part_.grid = {CeilDiv(range.size, range.extent)};
  }

  void SizeBoxStage(size_t at) {
    Stage& stage = part_.stages[at];
    const Range& minor = stage.box.back();
    int64_t width = WidestVector(at);
    for (const int64_t each : {minor.size, minor.extent, minor.step, minor.offset}) width = std::gcd(width, each);
    while (width > 1 && Volume(stage.box) / width < std::min(draft_.threads, kTuning.transpose_threads) &&
           width * draft_part_.work[at].narrowest_bits > 8 && part_.tile_count() > 1) {
      width /= 2;
    }
    // Slots of 64 bits already fill the banks of a padded tile.
    if (part_.stages.size() > 1 && draft_part_.has_boxes && draft_part_.work[at].narrowest_bits >= 64) width = 1;
    // A neighbour's elements are out of line with the vectors, and so are read one by one. Only single banks suit that.
    if (draft_.residency == Residency::kHalos) {
      int bits = 8;
      for (const BufferId each : draft_part_.shared) bits = std::max(bits, draft_.buffers[each].slot_bits);
      width = std::gcd(width, std::max(1, kBankBits / bits));
    }
    stage.vector_width = width;
    const int64_t turns = CeilDiv(Volume(stage.box), width * draft_.threads);
    stage.unroll = stage.emitter == Emitter::kConcatenate ? 1 : std::clamp<int64_t>(turns, 1, Unroll(at, width));
  }

  void InterleaveWrites(const Stage& stage) {
    for (const BufferId id : stage.writes) {
      Buffer& buffer = draft_.buffers[id];
      const bool is_shared =
          buffer.place == Place::kAccumulator || (buffer.place == Place::kShared && !draft_part_.has_boxes);
      const int64_t layers = stage.vector_width * buffer.slot_bits / kVectorBits;
      if (!is_shared || layers <= 1 || Volume(buffer.box) % stage.vector_width != 0) continue;
      buffer.interleaved_run = stage.vector_width;
      buffer.layer_padding = std::max(kVectorBits, kBanks * kBankBits / layers) / buffer.slot_bits;
    }
  }

  // A spread's blocks each leave a row in scratch memory, so there should be no more than fill the device.
  void ChooseTilesPerBlock() {
    const int64_t tiles = part_.tile_count();
    part_.tiles_per_block = CeilDiv(tiles, kMaxBlocks);
    if (!part_.spreads.empty()) {
      const bool is_wide = std::ranges::max(part_.spreads, {}, &Spread::width).width > draft_.threads;
      const int64_t wanted =
          CeilDiv(tiles, device_.core_count * (is_wide ? kTuning.blocks_per_core / 2 : 2 * kTuning.blocks_per_core));
      part_.tiles_per_block = SpreadRows() > 1 ? LargestDivisor(tiles / SpreadRows(), wanted) : wanted;
    }
    if (!part_.bins.empty()) part_.tiles_per_block = CeilDiv(tiles, kTuning.blocks_per_core * device_.core_count);
    part_.block_count = CeilDiv(tiles, part_.tiles_per_block);
  }

  Draft& draft_;
  const Body& body_;
  const Device& device_;
  PartDraft& draft_part_;
  Part& part_;
  size_t main_;  // The stage with the most elements.
};

}  // namespace

bool ChooseGeometry(Draft& draft) {
  draft.threads = draft.device.warp_size;
  int64_t largest = 0;
  for (PartDraft& part : draft.parts) {
    for (const Spread& each : part.part.spreads) {
      if (part.partitions % (draft.body[draft.buffers[each.accumulator].owner].size / each.width) != 0) return false;
    }
    const Geometer geometer(draft, part);
    if (geometer.elements() <= largest) continue;
    largest = geometer.elements();
    draft.threads = geometer.WantedThreads();
  }
  for (PartDraft& part : draft.parts) Geometer(draft, part).Run();
  return true;
}

}  // namespace hlofuse::native
