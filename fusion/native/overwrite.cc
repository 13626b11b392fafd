// Three things order a load before a store: one thread does both, a barrier in their block divides them, or the store
// is in an epilogue, which runs once the blocks that load have finished.
#include "hlofuse/fusion/native/overwrite.h"

#include <algorithm>
#include <optional>

namespace hlofuse::native {
namespace {

// Where a stage reads an op, as bits.
enum Reads : uint8_t { kUnread = 0, kAtOwnOffset = 1, kElsewhere = 2 };

// The threads of a concatenate or a scan run over its operands, and all threads of a team may take one element.
bool ThreadsWriteWhatTheyTake(const Stage& stage) {
  return stage.emitter != Emitter::kConcatenate && stage.emitter != Emitter::kScan && stage.team_run != 1;
}

// Follows one stage from what it writes back to an input, as the emitter will.
class LoadFinder {
 public:
  LoadFinder(const Body& body, const Blueprint& blueprint, OpId input)
      : body_(body), blueprint_(blueprint), input_(input) {}

  uint8_t InStage(const Stage& stage) {
    reads_.assign(body_.size(), kUnread);
    const uint8_t own = ThreadsWriteWhatTheyTake(stage) ? kAtOwnOffset : kElsewhere;
    for (const BufferId id : stage.writes) {
      const Buffer& buffer = blueprint_.buffers[id];
      reads_[buffer.op] |= own;
      if (buffer.place == Place::kWindow && body_[buffer.owner].opcode != Opcode::kConcatenate)
        ReadIndices(buffer.owner);
    }
    for (const OpId reduce : stage.reduces) {
      const std::span<const Link> links = body_.links(reduce);
      for (size_t at = 0; at < links.size(); ++at)
        reads_[links[at].operand] |= at < links.size() / 2 ? own : +kElsewhere;
    }
    return Follow(stage.reads);
  }

  // A spread reduction takes its initial value outside all stages.
  bool InSpreads(const Part& part) {
    if (part.spreads.empty()) return false;
    reads_.assign(body_.size(), kUnread);
    for (const Spread& each : part.spreads)
      reads_[body_.operand(blueprint_.buffers[each.accumulator].owner, 1)] = kElsewhere;
    return Follow({}) != kUnread;
  }

 private:
  void ReadIndices(OpId update) {
    const size_t looped = PositionOfUpdates(body_[update].opcode);
    const std::span<const Link> links = body_.links(update);
    for (size_t at = 1; at < links.size(); ++at) reads_[links[at].operand] |= at == looped ? kUnread : kElsewhere;
  }

  uint8_t Follow(std::span<const BufferId> held) {
    for (const OpId id : body_.ids() | std::views::reverse) {
      uint8_t& reads = reads_[id];
      for (const BufferId each : reads == kUnread ? held.first(0) : held) {
        const Buffer& buffer = blueprint_.buffers[each];
        if (buffer.op == id) reads &= buffer.any_index ? kUnread : kElsewhere;
      }
      if (id == input_) break;
      for (const Link& link : reads == kUnread ? std::span<const Link>() : body_.links(id))
        reads_[link.operand] |= link.in_step && body_[id].opcode != Opcode::kConcatenate ? reads : +kElsewhere;
    }
    return reads_[input_];
  }

  const Body& body_;
  const Blueprint& blueprint_;
  OpId input_;
  IdVector<OpId, uint8_t> reads_;
};

// Whether no element is in the boxes of two tiles.
bool TilesAreDisjoint(const Stage& stage, const Part& part) {
  int64_t boxes = 1;
  for (const Range& each : stage.box) {
    if (each.offset != 0 || each.wraps || (each.step != each.extent && each.extent < each.size)) return false;
    boxes *= CeilDiv(each.size, each.extent);
  }
  return boxes >= part.tile_count();
}

// The length of the run of memory that each tile covers, if that is what it covers.
std::optional<int64_t> RunOfTile(const Stage& stage) {
  if (stage.box.size() != 1) return std::nullopt;
  if (stage.emitter == Emitter::kLoop) return stage.box.front().extent;
  const ReductionDimensions& shape = stage.fold.shape;
  if (stage.emitter != Emitter::kReduction || !shape.is_row || shape.major != 1) return std::nullopt;
  return stage.box.front().extent * shape.minor;
}

struct Store {
  Part* part = nullptr;
  Stage* stage = nullptr;
  bool follows_fold = false;  // It is a reduction's result, and so not in step with the stage.
};

// Nothing unless exactly one stage writes the result.
std::optional<Store> FindStore(Blueprint& blueprint, size_t result) {
  const auto is_result = [&](BufferId id) {
    return blueprint.buffers[id].place == Place::kResult && blueprint.buffers[id].at == static_cast<int64_t>(result);
  };
  std::optional<Store> store;
  ptrdiff_t count = 0;
  for (std::vector<Part>* parts : {&blueprint.parts, &blueprint.epilogues}) {
    for (Part& part : *parts) {
      for (const Spread& each : part.spreads) count += std::ranges::count_if(each.writes, is_result);
      for (Stage& stage : part.stages) {
        const ptrdiff_t reduced = std::ranges::count_if(stage.reduced_writes, is_result);
        const ptrdiff_t all = reduced + std::ranges::count_if(stage.writes, is_result);
        if (all > 0) store = Store{&part, &stage, reduced > 0};
        count += all;
      }
    }
  }
  return count == 1 ? store : std::nullopt;
}

bool LoadsOutsideStoringPart(LoadFinder& loads, const Blueprint& blueprint, const Part* storing) {
  for (const std::vector<Part>* parts : {&blueprint.parts, &blueprint.epilogues}) {
    for (const Part& part : *parts) {
      const bool feeds_it = parts == &blueprint.parts && part.epilogue != Part::kNoEpilogue &&
                            &blueprint.epilogues[part.epilogue] == storing;
      if (feeds_it) continue;
      const auto loads_input = [&](const Stage& each) { return loads.InStage(each) != kUnread; };
      if (loads.InSpreads(part) || (&part != storing && std::ranges::any_of(part.stages, loads_input))) return true;
    }
  }
  return false;
}

}  // namespace

bool TryOverwrite(const Body& body, OpId input, size_t result, Blueprint& blueprint) {
  if (blueprint.overwritten[result]) return blueprint.overwritten[result] == input;
  const Shape& old = *body[input].shape;
  const Shape& written = *body[body.results()[result]].shape;
  // Threads share the bytes of narrower elements.
  if (old.stored_bits < 8 || old.stored_bits != written.stored_bits || old.element_count != written.element_count ||
      std::ranges::count(blueprint.overwritten, input) > 0) {
    return false;
  }
  const std::optional<Store> store = FindStore(blueprint, result);
  LoadFinder loads(body, blueprint, input);
  if (!store || LoadsOutsideStoringPart(loads, blueprint, store->part)) return false;

  const Part& part = *store->part;
  const bool stores_in_step =
      !store->follows_fold && ThreadsWriteWhatTheyTake(*store->stage) && TilesAreDisjoint(*store->stage, part);
  bool needs_barrier = false;
  for (const Stage& stage : part.stages) {
    if (stage.waits && &stage <= store->stage) needs_barrier = false;
    const uint8_t reads = loads.InStage(stage);
    if (reads == kUnread) continue;
    const bool reads_own_tile = reads == kAtOwnOffset && stores_in_step;
    if (&stage > store->stage || (&stage == store->stage && !reads_own_tile)) return false;
    if (&stage == store->stage) continue;
    const std::optional<int64_t> run = RunOfTile(stage);
    const bool shares_tiles = reads_own_tile && run && run == RunOfTile(*store->stage) && TilesAreDisjoint(stage, part);
    if (part.tile_count() > 1 && !shares_tiles) return false;
    needs_barrier = true;
  }
  store->stage->waits |= needs_barrier;
  blueprint.overwritten[result] = input;
  return true;
}

}  // namespace hlofuse::native
