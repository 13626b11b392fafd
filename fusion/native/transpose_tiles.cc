// A tiled transpose: one stage reads a box along the operand's rows into shared memory, and another writes it along
// the result's. Transposes that differ share a tile that is long enough along the rows of each.

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/facts/operand_access.h"
#include "hlofuse/fusion/native/draft.h"
#include "hlofuse/fusion/tuning.h"
#include "hlofuse/hlo/distinct.h"

namespace hlofuse::native {
namespace {

constexpr int64_t kSectorBits = 256;  // The least that memory delivers.
constexpr int64_t kTileRun = 32;      // Elements: one for each bank.
constexpr int kBankBitsOfTile = 32;

// A run of result dimensions that stay together.
struct Stride {
  int64_t size;
  int64_t in_result;
  int64_t in_operand;
};

using Strides = absl::InlinedVector<Stride, 4>;
using AxisOrder = absl::InlinedVector<size_t, 4>;

// The most minor first.
Strides StridesOf(const Body& body, OpId id) {
  const Shape& result = *body[id].shape;
  const Shape& operand = *body[body.operand(id, 0)].shape;
  DimensionList operand_strides(operand.rank());
  int64_t stride = 1;
  for (const int64_t each : operand.minor_to_major)
    operand_strides[static_cast<size_t>(each)] = std::exchange(stride, stride * operand.size_of(each));
  Strides strides;
  stride = 1;
  for (const int64_t each : result.minor_to_major) {
    const int64_t size = result.size_of(each);
    if (size == 1) continue;
    const int64_t in_operand =
        operand_strides[SourceOf(*body[id].instruction, 0, operand, static_cast<size_t>(each))->dimension];
    if (!strides.empty() && strides.back().in_operand * strides.back().size == in_operand) {
      strides.back().size *= size;
    } else {
      strides.push_back({size, stride, in_operand});
    }
    stride *= size;
  }
  return strides;
}

class TransposeTiler {
 public:
  TransposeTiler(Draft& draft, PartDraft& part)
      : draft_(draft), body_(draft.body), part_(part), reads_hero_(body_, draft.memory) {}

  void Run() {
    FindHeroes();
    if (heroes_.empty()) return;
    for (size_t at = cuts_.size() - 1; at > 0; --at) sizes_.push_back(cuts_[at] / cuts_[at - 1]);
    for (Hero& each : heroes_) OrderDimensions(each);
    for (int64_t run = kTileRun; run > 1; run /= 2) {
      ChooseExtents(run);
      if (Volume(box_) * bytes_per_element_ <= draft_.most_shared_bytes * 3 / 4) return Rewrite();
    }
  }

 private:
  struct Hero {
    OpId op;
    Strides strides;
    AxisOrder order;  // The tile's dimensions as they lie in the operand, the most major first.
  };

  // All heroes must cut the result's memory into dimensions that one list can refine.
  bool AddCuts(const Strides& strides) {
    DimensionList cuts = cuts_;
    for (const Stride& each : strides) cuts.push_back(each.in_result * each.size);
    SortDistinct(cuts);
    if (std::ranges::adjacent_find(cuts, [](int64_t a, int64_t b) { return b % a != 0; }) != cuts.end()) return false;
    cuts_ = std::move(cuts);
    return true;
  }

  void FindHeroes() {
    const OpTable<uint8_t> in_step(body_, draft_.memory);
    for (const BufferId each : part_.part.stages.front().writes) in_step[draft_.buffers[each].op] = 1;
    for (const OpId id : body_.ids() | std::views::reverse) {
      if (in_step[id] == 0) continue;
      for (const Link& each : body_.links(id)) in_step[each.operand] |= each.in_step ? 1 : 0;
      if (!IsTiledTranspose(body_, id)) continue;
      if (Strides strides = StridesOf(body_, id); AddCuts(strides)) {
        heroes_.push_back({id, std::move(strides), {}});
        reads_hero_[id] = 1;
        bytes_per_element_ += SlotBitsOf(id) / 8;
      }
    }
    for (const OpId id : body_.ids()) {
      for (const Link& each : body_.links(id)) reads_hero_[id] |= each.in_step ? reads_hero_[each.operand] : 0;
    }
  }

  // A bank for each element, however narrow, so that one padding suits every type.
  int SlotBitsOf(OpId id) const { return std::max(kBankBitsOfTile, SlotBits(body_[id].type())); }

  void OrderDimensions(Hero& hero) const {
    hero.order.resize(sizes_.size());
    std::iota(hero.order.begin(), hero.order.end(), 0);
    std::ranges::sort(hero.order, std::greater(), [&](size_t d) {
      const int64_t in_result = cuts_[sizes_.size() - 1 - d];
      const Stride& whole = *(std::ranges::upper_bound(hero.strides, in_result, {}, &Stride::in_result) - 1);
      return in_result / whole.in_result * whole.in_operand;
    });
  }

  // Widens the most minor of these dimensions until the tile has `run` adjacent elements.
  void Widen(std::span<const size_t> order, int64_t run) {
    for (const size_t d : order | std::views::reverse) {
      if (run <= 1) return;
      box_[d].extent = std::max(box_[d].extent, std::min(sizes_[d], PowerOfTwoAbove(run)));
      run = CeilDiv(run, sizes_[d]);
    }
  }

  void ChooseExtents(int64_t operand_run) {
    box_.clear();
    for (const int64_t size : sizes_) box_.push_back({.size = size, .axis = box_.size()});
    AxisOrder result_order(sizes_.size());
    std::iota(result_order.begin(), result_order.end(), 0);
    Widen(result_order, kTileRun);
    for (const Hero& each : heroes_) Widen(each.order, operand_run);
    for (int64_t run = 2 * kTileRun; Volume(box_) < kTuning.transpose_tile && run <= kTuning.transpose_tile; run *= 2)
      Widen(result_order, run);
    for (Range& each : box_) each.step = each.extent;
  }

  // Rows of whole banks get one slot more, so that a column meets each bank once.
  static DimensionList PaddedStrides(const Box& box) {
    DimensionList strides(box.size());
    int64_t stride = 1;
    for (size_t d = box.size(); d-- > 0;) {
      strides[d] = stride;
      stride *= box[d].extent;
      if (stride % 2 == 0 && stride >= kTileRun / 4) ++stride;
    }
    return strides;
  }

  Stage& ReadingStage(const Box& box, OpId hero) {
    std::vector<Stage>& stages = part_.part.stages;
    const auto found = std::ranges::find(stages, box, &Stage::box);
    return found != stages.end() ? *found : stages.emplace_back(Stage{.hero = hero, .box = box});
  }

  void Rewrite() {
    Stage last = std::move(part_.part.stages.front());
    part_.part.stages.clear();
    last.emitter = Emitter::kLoop;
    last.box = box_;
    for (const Hero& hero : heroes_) {
      Buffer operand{.op = body_.operand(hero.op, 0), .place = Place::kShared, .slot_bits = SlotBitsOf(hero.op)};
      for (const size_t d : hero.order) operand.box.push_back(box_[d]);
      operand.strides = PaddedStrides(operand.box);
      Buffer result{.op = hero.op, .place = Place::kShared, .slot_bits = operand.slot_bits, .box = box_};
      result.strides.resize(box_.size());
      for (size_t at = 0; at < box_.size(); ++at) result.strides[hero.order[at]] = operand.strides[at];
      result.same_memory = AddSharedBuffer(draft_, part_, operand);
      ReadingStage(operand.box, hero.op).writes.push_back(result.same_memory);
      last.reads.push_back(AddSharedBuffer(draft_, part_, result));
    }
    // What needs no hero is written while the operands are at hand.
    Stage& first = part_.part.stages.front();
    for (const BufferId id : std::exchange(last.writes, {})) {
      Buffer& buffer = draft_.buffers[id];
      Stage& writer = reads_hero_[buffer.op] != 0 ? last : first;
      writer.writes.push_back(id);
      if (buffer.place != Place::kAccumulator) continue;
      buffer.box = writer.box;
      buffer.strides = DenseStrides(buffer.box);
    }
    part_.part.stages.push_back(std::move(last));
    part_.work.resize(part_.part.stages.size(), Work(part_.work.front()));
    part_.has_boxes = true;
    for (const Range& each : box_) part_.part.grid.push_back(CeilDiv(each.size, each.extent));
  }

  Draft& draft_;
  const Body& body_;
  PartDraft& part_;
  OpTable<uint8_t> reads_hero_;
  absl::InlinedVector<Hero, 2> heroes_;
  int64_t bytes_per_element_ = 0;
  DimensionList cuts_ = {1};  // The strides of the tile's dimensions in the result, and its size.
  DimensionList sizes_;
  Box box_;
};

}  // namespace

bool IsTiledTranspose(const Body& body, OpId id) {
  const Op& op = body[id];
  if ((op.opcode != Opcode::kTranspose && op.opcode != Opcode::kCopy) || body.links(id).front().in_step ||
      op.size < kTuning.transpose_tile) {
    return false;
  }
  const Opcode source = body[body.BehindBitcasts(body.operand(id, 0))].opcode;
  const Stride minor = StridesOf(body, id).front();
  return source != Opcode::kBroadcast && source != Opcode::kIota &&
         (minor.in_operand != 1 || minor.size * op.shape->stored_bits < kSectorBits);
}

void TileTransposes(Draft& draft, PartDraft& part) { TransposeTiler(draft, part).Run(); }

}  // namespace hlofuse::native
