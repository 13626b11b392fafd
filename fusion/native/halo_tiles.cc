// A stencil or a scan: a block takes a box of the results, and keeps each costly value on a box that is larger by
// what the later steps reach.

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/facts/operand_access.h"
#include "hlofuse/fusion/native/draft.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse::native {
namespace {

constexpr int64_t kFirstMinorExtent = 8;  // Elements: a sector of f32.
constexpr int64_t kWholeLineExtent = 32;
constexpr int64_t kHaloAlignment = 4;  // Along the most minor dimension, so that vectors stay whole.
constexpr double kMostWork = 0x1p60;   // Elements, so that they can be counted in 64 bits.

// Along one dimension of an op: the indices that a tile needs are its own along `axis`, shifted by `low` to `high`.
struct Reach {
  static constexpr size_t kWhole = ~size_t{0};

  size_t axis = kWhole;
  int64_t low = 0;
  int64_t high = 0;
  int64_t period = 0;  // If not zero, that holds only modulo this.
};
using Reaches = std::span<Reach>;  // By dimension.

DimensionList LongSizes(const Shape& shape) {
  DimensionList sizes = MajorToMinor(shape);
  for (int64_t& each : sizes) each = shape.size_of(each);
  return sizes;
}

class HaloTiler {
 public:
  explicit HaloTiler(Draft& draft)
      : draft_(draft), body_(draft.body), reaches_(body_, draft.memory), levels_(body_, draft.memory) {}

  bool Run() {
    sizes_ = LongSizes(*body_[draft_.outputs.front().op].shape);
    for (const StageOutput& each : draft_.outputs) Start(each);
    for (const OpId id : body_.ids() | std::views::reverse) PassOn(id);
    for (const OpId id : body_.ids()) Level(id);
    ChooseExtents();
    const auto [work, bytes] = Measure();
    if (work > kMostWork || bytes > static_cast<double>(draft_.most_shared_bytes)) return false;
    MakePart();
    return true;
  }

 private:
  // Results have the tile's own indices.
  void Start(const StageOutput& output) {
    if (output.is_kept) kept_.push_back(output.op);
    if (output.results.empty()) return;
    const Shape& shape = *body_[output.op].shape;
    const DimensionList order = MajorToMinor(shape);
    const Reaches own = Begin(output.op);
    for (size_t axis = 0; axis < order.size(); ++axis) own[static_cast<size_t>(order[axis])].axis = axis;
  }

  Reaches Begin(OpId id) {
    const size_t rank = body_[id].shape->first_array().rank();
    const Reaches reaches(AllocateArray<Reach>(draft_.memory, rank), rank);
    std::ranges::uninitialized_fill(reaches, Reach());
    return reaches_[id].emplace(reaches);
  }

  // A roll is a concatenate of two slices, whose shifts differ by the dimension's size.
  Reach Normalized(Reach reach, int64_t size) const {
    if (reach.axis == Reach::kWhole || size < sizes_[reach.axis] || std::abs(reach.low + reach.high) <= size)
      return reach;
    if (reach.period != 0 && reach.period != size) return {};
    const int64_t turn = reach.low + reach.high > 0 ? -size : size;
    return {reach.axis, reach.low + turn, reach.high + turn, size};
  }

  static Reach Joined(const Reach& a, const Reach& b) {
    if (a.axis != b.axis || (a.period != 0 && b.period != 0 && a.period != b.period)) return {};
    return {a.axis, std::min(a.low, b.low), std::max(a.high, b.high), std::max(a.period, b.period)};
  }

  // A kept op is computed on its whole box, so its operands must serve that.
  void RoundToBox(OpId id) {
    const Shape& shape = *body_[id].shape;
    const DimensionList order = MajorToMinor(shape);
    for (const int64_t d : order) {
      Reach& reach = (*reaches_[id])[static_cast<size_t>(d)];
      if (reach.axis == Reach::kWhole) continue;
      if (reach.period != 0 && (reach.period != shape.size_of(d) || 2 * (reach.high - reach.low) > reach.period))
        reach = {};
      if (d != order.back()) continue;
      reach.low -= (reach.low % kHaloAlignment + kHaloAlignment) % kHaloAlignment;
      reach.high = reach.low + RoundUp(reach.high - reach.low, kHaloAlignment);
    }
  }

  void PassOn(OpId id) {
    if (!reaches_[id]) return;
    const Op& op = body_[id];
    if (const StageOutput* output = draft_.OutputOf(id); output != nullptr && output->is_kept) RoundToBox(id);
    int64_t concatenated = 0;
    for (size_t position = 0; position < op.link_count; ++position) {
      const OpId operand = body_.operand(id, position);
      const Shape& shape = body_[operand].shape->first_array();
      // An input needs no box, but in a concatenate it shifts those of the later operands.
      if (body_[operand].is_given && op.opcode != Opcode::kConcatenate && draft_.OutputOf(operand) == nullptr) continue;
      passed_.assign(shape.rank(), {});
      for (size_t d = 0; d < reaches_[id]->size(); ++d) {
        std::optional<DimensionSource> source =
            op.opcode == Opcode::kGetTupleElement ? DimensionSource{d} : SourceOf(*op.instruction, position, shape, d);
        if (!source) continue;
        if (op.opcode == Opcode::kConcatenate && std::cmp_equal(d, op.instruction->dimensions().front()))
          source->shift = -std::exchange(concatenated, concatenated + shape.dimensions[d]);
        Reach reach = (*reaches_[id])[d];
        reach.low += source->shift;
        reach.high += source->shift;
        passed_[source->dimension] = Normalized(reach, shape.dimensions[source->dimension]);
      }
      const bool is_known = reaches_[operand].has_value();
      const Reaches known = is_known ? *reaches_[operand] : Begin(operand);
      for (size_t d = 0; d < known.size(); ++d) known[d] = is_known ? Joined(known[d], passed_[d]) : passed_[d];
    }
  }

  void Level(OpId id) {
    for (const Link& each : body_.links(id)) {
      const StageOutput* output = draft_.OutputOf(each.operand);
      levels_[id] = std::max(levels_[id], levels_[each.operand] + (output != nullptr && output->is_kept ? 1 : 0));
    }
  }

  Range RangeOf(const Reach& reach, int64_t size) const {
    if (reach.axis == Reach::kWhole) return {size, size};
    const int64_t extent = extents_[reach.axis] + reach.high - reach.low;
    // The whole dimension would need more of the operands than was asked of them, unless there is only one tile.
    if (extents_[reach.axis] == sizes_[reach.axis] && reach.period != 0 && extent >= size) return {size, size};
    return {size, extent, reach.axis, extents_[reach.axis], reach.low, reach.period != 0};
  }

  Box BoxOf(OpId id) const {
    const Shape& shape = *body_[id].shape;
    Box box;
    for (const int64_t d : MajorToMinor(shape))
      box.push_back(RangeOf((*reaches_[id])[static_cast<size_t>(d)], shape.size_of(d)));
    return box;
  }

  // One row or column of an array, such as an edge that wraps round, has operands only in the tiles that reach it.
  std::vector<Range> UnitRangesOf(OpId id) const {
    std::vector<Range> ranges;
    for (size_t d = 0; d < reaches_[id]->size(); ++d) {
      const auto [axis, low, high, period] = (*reaches_[id])[d];
      if (body_[id].shape->dimensions[d] != 1 || axis == Reach::kWhole) continue;
      const int64_t step = extents_[axis];
      ranges.push_back({std::max<int64_t>(period, 1), step + high - low, axis, step, low, period != 0});
    }
    return ranges;
  }

  int64_t VolumeOfBox(OpId id) const {
    const std::span<const int64_t> sizes = body_[id].shape->dimensions;
    int64_t volume = 1;
    for (size_t d = 0; d < sizes.size(); ++d)
      volume *= sizes[d] == 1 ? 1 : RangeOf((*reaches_[id])[d], sizes[d]).extent;
    return volume;
  }

  struct Footprint {
    double work;  // Elements computed, over all tiles.
    double bytes;
  };

  // Two neighbouring levels are live at once, as a rule.
  Footprint Measure() const {
    double tiles = 1;
    double volume = 1;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      tiles *= static_cast<double>(CeilDiv(sizes_[axis], extents_[axis]));
      volume *= static_cast<double>(extents_[axis]);
    }
    absl::InlinedVector<double, 16> bytes_by_level(kept_.size() + 1);
    for (const OpId each : kept_) {
      const auto elements = static_cast<double>(VolumeOfBox(each));
      volume += elements;
      bytes_by_level[static_cast<size_t>(levels_[each])] += elements * ByteWidth(body_[each].type());
    }
    double bytes = 0;
    for (size_t at = 1; at < bytes_by_level.size(); ++at)
      bytes = std::max(bytes, bytes_by_level[at - 1] + bytes_by_level[at]);
    return {tiles * volume, bytes};
  }

  // Doubles the side that saves most work, while the tile fits and the device stays full.
  void ChooseExtents() {
    extents_.assign(sizes_.size(), 1);
    extents_.back() = std::min(sizes_.back(), kFirstMinorExtent);
    const double most_bytes = 0.75 * static_cast<double>(draft_.most_shared_bytes);
    const int64_t most_elements = std::clamp(body_[draft_.outputs.front().op].size / draft_.device.core_count,
                                             kTuning.least_halo_tile, kTuning.most_halo_tile);
    for (int64_t elements = extents_.back(); 2 * elements <= most_elements;) {
      std::optional<std::pair<double, size_t>> best;
      for (size_t axis = sizes_.size(); axis-- > 0;) {
        const int64_t before = extents_[axis];
        extents_[axis] = std::min(sizes_[axis], 2 * before);
        auto [work, bytes] = Measure();
        if (axis + 1 == sizes_.size() && before < kWholeLineExtent) work *= 0.75;
        if (extents_[axis] > before && bytes <= most_bytes && (!best || work < best->first)) best = {work, axis};
        extents_[axis] = before;
      }
      if (!best) return;
      int64_t& extent = extents_[best->second];
      elements /= extent;
      extent = std::min(sizes_[best->second], 2 * extent);
      elements *= extent;
    }
  }

  bool HasTileRows(const Box& box) const {
    return !box.empty() && box.back().step > 0 && box.back().axis + 1 == sizes_.size();
  }

  // If buffers and stages all have rows of one length, a warp that spans two rows still meets each bank once. Zero
  // where too many threads would sit idle for that.
  int64_t CommonPitch(std::span<const Box> boxes) const {
    int64_t pitch = 0;
    int64_t used = 0;
    int64_t rows = 0;
    for (const Box& each : boxes) {
      if (!HasTileRows(each)) continue;
      pitch = std::max(pitch, each.back().extent);
      used += each.back().extent;
      ++rows;
    }
    return static_cast<double>(rows * pitch - used) <= kTuning.most_idle_share * static_cast<double>(used) ? pitch : 0;
  }

  void MakePart() {
    PartDraft& part = draft_.parts.emplace_back(draft_.memory);
    part.has_boxes = true;
    Stage last{.hero = draft_.outputs.front().op};
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      part.part.grid.push_back(CeilDiv(sizes_[axis], extents_[axis]));
      last.box.push_back({sizes_[axis], extents_[axis], axis, extents_[axis]});
    }
    std::ranges::sort(kept_, {}, [&](OpId each) { return std::pair(levels_[each], each); });
    std::pmr::vector<Box> boxes(&draft_.memory);
    for (const OpId each : kept_) boxes.push_back(BoxOf(each));
    const int64_t pitch = CommonPitch(boxes);
    for (size_t at = 0; at < kept_.size(); ++at) {
      const OpId op = kept_[at];
      Box padded = boxes[at];
      const int64_t padding = pitch > 0 && HasTileRows(padded) ? pitch - padded.back().extent : 0;
      if (padding > 0) padded.back().extent = pitch;
      const BufferId buffer = AddSharedBuffer(draft_, part,
                                              {.op = op,
                                               .place = Place::kShared,
                                               .any_index = true,
                                               .slot_bits = SlotBits(body_[op].type()),
                                               .box = boxes[at],
                                               .strides = DenseStrides(padded)});
      part.work.push_back({.elements = part.part.tile_count() * Volume(boxes[at])});
      part.part.stages.push_back(
          {.hero = op, .box = boxes[at], .row_padding = padding, .unit_ranges = UnitRangesOf(op), .writes = {buffer}});
    }
    for (const StageOutput& output : draft_.outputs) {
      for (const int64_t number : output.results)
        last.writes.push_back(draft_.buffers.Add({.op = output.op, .at = number}));
    }
    part.work.push_back({.elements = body_[last.hero].size});
    part.part.stages.push_back(std::move(last));
  }

  Draft& draft_;
  const Body& body_;
  OpTable<std::optional<Reaches>> reaches_;
  OpTable<int> levels_;
  std::vector<Reach> passed_;
  std::vector<OpId> kept_;
  DimensionList sizes_;
  DimensionList extents_;
};

}  // namespace

bool CanTileWithHalos(const Draft& draft) {
  if (std::ranges::any_of(draft.outputs, [](const StageOutput& each) { return static_cast<bool>(each.concatenate); }))
    return false;
  const DimensionList sizes = LongSizes(*draft.body[draft.outputs.front().op].shape);
  return !sizes.empty() && std::ranges::all_of(draft.outputs, [&](const StageOutput& each) {
    return each.kind == StageOutput::Kind::kElements &&
           (each.results.empty() || LongSizes(*draft.body[each.op].shape) == sizes);
  });
}

bool TileWithHalos(Draft& draft) { return HaloTiler(draft).Run(); }

}  // namespace hlofuse::native
