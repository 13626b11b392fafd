// Gives a block a box that holds whole columns, or a whole square, where reductions along them feed other stages.
//
// An axis is a dimension that every reduction keeps, and along which no stage needs what another tile has. It is
// followed through each op as a stride in that op's memory.

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/facts/operand_access.h"
#include "hlofuse/fusion/native/draft.h"
#include "hlofuse/hlo/distinct.h"

namespace hlofuse::native {
namespace {

constexpr int64_t kUnknown = 0;
constexpr int64_t kLost = -1;
constexpr int64_t kLeastRunBytes = 64;  // Two sectors.

struct Axis {
  int64_t size;
  IdVector<OpId, int64_t> strides;  // Of the outputs, and of all that follows a kept one.
  int64_t extent = 1;
};

void Meet(int64_t& known, int64_t stride) { known = known == kUnknown || known == stride ? stride : kLost; }

class BoxTiler {
 public:
  explicit BoxTiler(Draft& draft) : draft_(draft), body_(draft.body) {}

  bool Run() {
    for (const StageOutput& each : draft_.outputs) {
      if (each.kind == StageOutput::Kind::kReduce ? body_[each.op].permutes_results || body_[each.op].shape->is_tuple()
                                                  : each.kind != StageOutput::Kind::kElements || each.is_kept)
        return false;
      if (each.is_kept) first_ = each.op;
    }
    if (!first_) return false;
    const Shape& kept = *body_[first_].shape;
    for (const int64_t d : MajorToMinor(kept)) {
      Axis axis{kept.size_of(d), IdVector<OpId, int64_t>(body_.size())};
      if (!Follow(MemoryStride(kept, static_cast<size_t>(d)), axis)) break;
      axes_.push_back(std::move(axis));
    }
    if (axes_.empty() || !HasOneBoxForEachSize()) return false;
    FindInputsToKeep();
    return ChooseExtent() && MakePart();
  }

 private:
  // Pairs of an axis's strides: in the op, and in that operand.
  template <typename Visitor>
  void ForEachKeptDimension(OpId id, size_t position, int64_t size, Visitor visit) const {
    const Shape& result = body_[id].shape->first_array();
    const Shape& operand = *body_[body_.operand(id, position)].shape;
    for (size_t d = 0; d < result.rank(); ++d) {
      const std::optional<DimensionSource> source =
          result.dimensions[d] == size ? SourceOf(*body_[id].instruction, position, operand, d) : std::nullopt;
      if (source && source->shift == 0 && operand.dimensions[source->dimension] == size)
        visit(MemoryStride(result, d), MemoryStride(operand, source->dimension));
    }
  }

  int64_t Across(OpId id, size_t position, int64_t size, int64_t stride, bool is_forwards) const {
    if (body_.links(id)[position].in_step || stride == kLost) return stride;
    int64_t found = kLost;
    if (body_[id].opcode == Opcode::kScatter || body_[id].is_joined_reduce) return found;
    ForEachKeptDimension(id, position, size, [&](int64_t own, int64_t operands) {
      if ((is_forwards ? operands : own) == stride) found = is_forwards ? own : operands;
    });
    return found;
  }

  // Outputs that follow no kept value are tiled as the first reduction is, if they are shaped like it or its operand.
  bool Follow(int64_t first_stride, Axis& axis) const {
    const int64_t operand_stride = Across(first_, 0, axis.size, first_stride, false);
    IdVector<OpId, int64_t> needed(body_.size());
    for (const OpId id : body_.ids()) {
      for (size_t at = 0; at < body_[id].link_count; ++at) {
        if (const int64_t stride = needed[body_.operand(id, at)]; stride != kUnknown)
          Meet(needed[id], Across(id, at, axis.size, stride, true));
      }
      const StageOutput* output = draft_.OutputOf(id);
      if (output == nullptr) continue;
      int64_t& stride = axis.strides[id] = needed[id];
      if (stride == kUnknown) stride = StrideOfLike(id, first_stride, operand_stride);
      if (stride <= 0) return false;
      if (output->kind == StageOutput::Kind::kReduce) {
        // A block's results must be one run.
        const int64_t outer = axes_.empty() ? body_[id].size : axes_.back().strides[id];
        if (stride * axis.size != outer) return false;
      }
      if (output->is_kept) needed[id] = stride;
    }
    return operand_stride > 0;
  }

  int64_t StrideOfLike(OpId id, int64_t first_stride, int64_t operand_stride) const {
    return body_[id].size == body_[first_].size                     ? first_stride
           : body_[id].size == body_[body_.operand(first_, 0)].size ? operand_stride
                                                                    : kLost;
  }

  // Outputs of one size share a stage.
  bool HasOneBoxForEachSize() const {
    absl::flat_hash_map<int64_t, OpId> of_size;
    return std::ranges::all_of(draft_.outputs, [&](const StageOutput& each) {
      const OpId other = of_size.try_emplace(body_[each.op].size, each.op).first->second;
      return std::ranges::all_of(axes_, [&](const Axis& axis) { return axis.strides[other] == axis.strides[each.op]; });
    });
  }

  // Those of the reductions' size, of which each tile reads only its own box.
  void FindInputsToKeep() {
    for (const OpId id : body_.arguments()) {
      if (body_[id].size == body_[body_.operand(first_, 0)].size && draft_.OutputOf(id) == nullptr)
        inputs_.push_back(id);
    }
    SortDistinct(inputs_);
    for (Axis& axis : axes_) {
      IdVector<OpId, int64_t> read(body_.size());
      for (const OpId id : body_.ids() | std::views::reverse) {
        if (draft_.OutputOf(id) != nullptr) Meet(read[id], axis.strides[id]);
        for (size_t at = 0; at < body_[id].link_count && read[id] != kUnknown; ++at)
          Meet(read[body_.operand(id, at)], Across(id, at, axis.size, read[id], false));
      }
      std::erase_if(inputs_, [&](OpId id) { return (axis.strides[id] = read[id]) <= 0; });
    }
  }

  bool ChooseExtent() {
    const OpId operand = body_.operand(first_, 0);
    Axis& last = axes_.back();
    const int64_t stride = Across(first_, 0, last.size, last.strides[first_], false);
    int64_t tiles = 1;
    for (const Axis& each : axes_) tiles *= each.size;
    const int64_t elements = body_[operand].size / tiles;
    int64_t narrowest = ByteWidth(body_[operand].type());
    int64_t kept_bytes = 0;
    for (const OpId id : inputs_) {
      narrowest = std::min<int64_t>(narrowest, ByteWidth(body_[id].type()));
      kept_bytes += elements * ByteWidth(body_[id].type());
    }
    const auto can_grow = [&] { return last.size % (2 * last.extent) == 0; };
    while (can_grow() && last.extent * stride * narrowest < kLeastRunBytes) last.extent *= 2;
    while (can_grow() &&
           (last.extent * stride * narrowest < kLineBytes || last.extent * elements < kTuning.most_kept_elements) &&
           2 * last.extent * kept_bytes <= kTuning.modest_shared_bytes &&
           tiles / last.extent >= 2 * kTuning.blocks_per_core * draft_.device.core_count) {
      last.extent *= 2;
    }
    if (last.extent * kept_bytes > draft_.most_shared_bytes - kTuning.most_exchange_bytes / 2) inputs_.clear();
    tiles /= last.extent;
    return last.extent * stride * narrowest >= kLeastRunBytes / 2 &&
           last.extent * elements <= kTuning.one_block_elements && tiles <= kMaxBlocks &&
           EnoughBlocks(tiles, body_[operand].size, draft_.device) && tiles > 1;
  }

  Box BoxOf(OpId id) const {
    absl::InlinedVector<size_t, 4> order(axes_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](size_t at) { return axes_[at].strides[id]; });
    Box box;
    int64_t left = body_[id].size;
    for (const size_t at : order) {
      const Axis& axis = axes_[at];
      if (const int64_t between = left / axis.strides[id] / axis.size; between > 1) box.push_back({between, between});
      box.push_back({axis.size, axis.extent, at, axis.extent});
      left = axis.strides[id];
    }
    if (left > 1) box.push_back({left, left});
    return box;
  }

  // Levels are counted as in parts.cc.
  void SetLevels() {
    IdVector<OpId, int> levels(body_.size());
    for (const OpId id : body_.ids()) {
      for (const Link& each : body_.links(id)) levels[id] = std::max(levels[id], levels[each.operand]);
      if (draft_.OutputOf(id) == nullptr) continue;
      StageOutput& output = draft_.outputs[static_cast<size_t>(draft_.output_of[id])];
      output.level = levels[id];
      output.read_in_part = output.is_kept;
      levels[id] += output.is_kept ? 1 : 0;
    }
  }

  bool MakePart() {
    SetLevels();
    PartDraft& part = draft_.parts.emplace_back(draft_.memory);
    part.has_boxes = true;
    part.partitions = std::numeric_limits<int64_t>::max();  // No reduction's elements are a run.
    for (const Axis& each : axes_) part.part.grid.push_back(each.size / each.extent);
    std::vector<const StageOutput*> outputs;
    for (const StageOutput& each : draft_.outputs) outputs.push_back(&each);
    FormStages(draft_, part, outputs);
    for (const OpId id : inputs_) {
      const BufferId buffer = AddSharedBuffer(
          draft_, part,
          {.op = id, .place = Place::kShared, .any_index = true, .slot_bits = SlotBits(body_[id].type())});
      part.part.stages.insert(part.part.stages.begin(), {.hero = first_, .box = BoxOf(id), .writes = {buffer}});
      part.work.insert(part.work.begin(), {.elements = body_[id].size});
    }
    for (Stage& stage : std::span(part.part.stages).subspan(inputs_.size())) {
      const int64_t run = body_[stage.hero].size / part.part.tile_count();
      stage.box = stage.emitter == Emitter::kReduction ? Box{{body_[stage.hero].size, run, axes_.size(), run}}
                                                       : BoxOf(stage.hero);
    }
    for (const BufferId id : part.shared) {
      Buffer& buffer = draft_.buffers[id];
      buffer.box = BoxOf(buffer.op);
      buffer.strides = DenseStrides(buffer.box);
    }
    return std::ranges::count(part.part.stages, Emitter::kConcatenate, &Stage::emitter) == 0;
  }

  Draft& draft_;
  const Body& body_;
  OpId first_;  // Of the kept reductions.
  std::vector<Axis> axes_;
  std::vector<OpId> inputs_;
};

}  // namespace

bool TileWithBoxes(Draft& draft) { return BoxTiler(draft).Run(); }

}  // namespace hlofuse::native
