// Walks from the stages' writes towards the inputs, as the emitter will, and adds up what each stage does.

#include <algorithm>
#include <cmath>
#include <utility>

#include "hlofuse/fusion/facts/op_traits.h"
#include "hlofuse/fusion/native/bins.h"
#include "hlofuse/fusion/native/demand.h"
#include "hlofuse/fusion/native/draft.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse::native {
namespace {

constexpr double kSectorBytes = 32;
constexpr double kTypicalVectorWidth = 4;
constexpr double kFlopsOfAccess = 2;
constexpr double kFlopsOfTryingUpdate = 6;  // A comparison, an operation and a select.

class WorkTally {
 public:
  explicit WorkTally(Draft& draft)
      : draft_(draft),
        body_(draft.body),
        demands_(body_, draft.memory, Demands::Scope::kNoImmediates),
        first_buffer_(body_, draft.memory) {}

  void Run() {
    stages_.reserve(draft_.outputs.size());
    readable_.reserve(draft_.buffers.size());
    for (PartDraft& part : draft_.parts) {
      for (size_t at = 0; at < part.work.size(); ++at)
        stages_.push_back({&part, &part.part.stages[at], &part.work[at]});
    }
    for (const BufferId each : draft_.states) MakeReadable(each, 0);
    for (uint32_t number = 0; number < stages_.size(); ++number) Seed(number);
    for (const OpId id : body_.ids() | std::views::reverse) {
      if (demands_[id].empty()) continue;
      const auto key = [](const Demand& each) { return uint64_t{each.stage} << 32 | each.origin.code(); };
      if (!std::ranges::is_sorted(demands_[id], {}, key)) std::ranges::sort(demands_[id], {}, key);
      if (first_buffer_[id] != 0) ServeFromBuffers(id);
      if (demands_[id].size() > 1 && IsWorthCaching(id)) Cache(id);
      if (body_[id].is_input()) {
        CountLoads(id);
      } else {
        for (const Demand& each : demands_[id]) Count(id, each);
        demands_.PassOn(id);
      }
    }
  }

 private:
  struct Site {
    PartDraft* part;
    Stage* stage;
    Work* work;
  };
  // A buffer that can be read, in a list of its op's.
  struct Readable {
    BufferId buffer;
    uint32_t stage;  // Its writer; or if it is read only in step, its reader.
    uint32_t next;
  };

  void MakeReadable(BufferId buffer, uint32_t stage) {
    uint32_t& first = first_buffer_[draft_.buffers[buffer].op];
    readable_.push_back({buffer, stage, first});
    first = static_cast<uint32_t>(readable_.size());
  }

  static void NoteWidth(Work& work, int bits) {
    work.narrowest_bits = work.narrowest_bits == 0 ? bits : std::min(work.narrowest_bits, bits);
    work.widest_bits = std::max(work.widest_bits, bits);
  }

  void NoteWrite(BufferId id, uint32_t number) {
    const Buffer& buffer = draft_.buffers[id];
    if (buffer.any_index) MakeReadable(id, number);
    if (buffer.place != Place::kShared && buffer.place != Place::kAccumulator)
      stages_[number].work->bytes_written += static_cast<double>(body_[buffer.op].shape->byte_size);
  }

  // A reduce or an update has its operands computed in its stage, and is not computed itself.
  void SeedOwner(OpId owner, const Demand& own) {
    const bool is_reduce = body_[owner].opcode == Opcode::kReduce;
    const std::span<const Link> links = body_.links(owner);
    for (size_t position = is_reduce ? 0 : 1; position < links.size(); ++position) {
      const bool is_looped =
          is_reduce ? position < links.size() / 2 : position == PositionOfUpdates(body_[owner].opcode);
      const auto size = static_cast<float>(body_[links[position].operand].size);
      // Each thread of a scatter looks up its own index.
      Demand other{own.stage, Origin::Other(), size};
      if (body_[owner].opcode == Opcode::kScatter) {
        other.evaluations = std::max(size, own.evaluations);
        other.shared_by_lanes = own.evaluations >= kShortestRow * size;
      }
      demands_.Add(links[position].operand, is_looped ? own : other);
    }
    Work& work = *stages_[own.stage].work;
    work.flops += double{body_[owner].flops} * static_cast<double>(body_[owner].size);
    // Each row of updates goes to a line of its own.
    if (body_[owner].opcode == Opcode::kScatter) {
      const auto rows = static_cast<double>(body_[links[1].operand].shape->dimensions.front());
      const auto sectors_of = [&](OpId id) {
        return std::ceil(static_cast<double>(body_[id].shape->byte_size) / kSectorBytes);
      };
      work.scattered_lines +=
          AddsUpRuns(body_, owner) && rows == static_cast<double>(work.elements) ? rows / kTypicalVectorWidth : rows;
      if (!HasUniqueIndices(*body_[owner].instruction) && !OverwritesTarget({body_.module(), body_[owner].ref}))
        work.contended_atomics += std::max(rows, sectors_of(links[2].operand)) / sectors_of(owner);
    }
    work.operations += body_[owner].opcode == Opcode::kDynamicUpdateSlice ? 0 : own.evaluations;
  }

  // Each element joins its thread's total, and then what came before that.
  void SeedScan(OpId scan, const Demand& own) {
    demands_.Add(body_.operand(scan, 0), {own.stage, Origin::Other(), own.evaluations});
    demands_.Add(body_.operand(scan, 1), {own.stage, Origin::Other(), 1});
    Work& work = *stages_[own.stage].work;
    work.flops += 2 * double{own.evaluations} * body_[scan].flops / std::max(1.0F, body_.links(scan).front().reads - 1);
    work.operations += 2 * double{own.evaluations};
  }

  void Seed(uint32_t number) {
    const auto [part, stage, work] = stages_[number];
    const Demand own{.stage = number, .evaluations = static_cast<float>(work->elements)};
    for (const BufferId id : stage->reads) MakeReadable(id, number);
    for (const BufferId id : stage->writes) {
      const Buffer& buffer = draft_.buffers[id];
      NoteWrite(id, number);
      if (buffer.place == Place::kResult || buffer.place == Place::kWindow)
        NoteWidth(*work, body_[buffer.op].shape->stored_bits);
      if (buffer.owner && body_[buffer.owner].opcode != Opcode::kConcatenate) {
        SeedOwner(buffer.owner, own);
      } else if (stage->emitter != Emitter::kScan) {
        demands_.Add(buffer.op, own);
      }
    }
    if (stage->emitter == Emitter::kScan) SeedScan(stage->hero, own);
    for (const OpId each : stage->reduces) SeedOwner(each, own);
    for (const BufferId id : stage->reduced_writes) NoteWrite(id, number);
    if (stage != &part->part.stages.front()) return;
    for (const Spread& spread : part->part.spreads) {
      for (const BufferId id : spread.writes) NoteWrite(id, number);
    }
  }

  bool Serves(const Readable& readable, const Demand& demand) const {
    const Buffer& buffer = draft_.buffers[readable.buffer];
    if (!buffer.any_index) return demand.stage == readable.stage && demand.is_in_step();
    const PartDraft* reader = stages_[demand.stage].part;
    if (buffer.place == Place::kScratch) return reader->is_epilogue;
    return reader == stages_[readable.stage].part && demand.stage > readable.stage;
  }

  void Read(BufferId buffer, const Demand& demand) {
    const auto [part, stage, work] = stages_[demand.stage];
    if (std::ranges::count(stage->reads, buffer) == 0) stage->reads.push_back(buffer);
    work->flops += kFlopsOfAccess * demand.evaluations;
    work->code_size += demand.copies;
    if (draft_.buffers[buffer].place != Place::kScratch) return;
    work->loads += demand.evaluations;
    work->bytes_loaded += double{demand.evaluations} * draft_.buffers[buffer].slot_bits / 8;
  }

  void ServeFromBuffers(OpId id) {
    const auto served = std::ranges::remove_if(demands_[id], [&](const Demand& demand) {
      for (uint32_t at = first_buffer_[id]; at != 0; at = readable_[at - 1].next) {
        if (!Serves(readable_[at - 1], demand)) continue;
        Read(readable_[at - 1].buffer, demand);
        return true;
      }
      return false;
    });
    demands_.Truncate(id, demands_[id].size() - served.size());
  }

  // A cast or a view is cheaper to repeat than to keep, and what lies behind it is no wider.
  bool IsWorthCaching(OpId id) const {
    const Op& op = body_[id];
    if (op.size == 1 || draft_.residency > Residency::kInputs) return false;
    if (op.is_input() || draft_.residency != Residency::kEverything) return op.is_input();
    if (op.link_count == 0 || op.opcode == Opcode::kBitcast || op.opcode == Opcode::kBroadcast || op.shape->is_tuple())
      return false;
    return op.opcode != Opcode::kConvert || BitWidth(op.type()) < BitWidth(body_[body_.operand(id, 0)].type());
  }

  // The first stage of a part to compute the op in step keeps it for the others.
  void Cache(OpId id) {
    const Site* writer = nullptr;
    BufferId buffer;
    const auto served = std::ranges::remove_if(demands_[id], [&](const Demand& demand) {
      const Site& site = stages_[demand.stage];
      if (!demand.is_in_step() || !site.work->is_contiguous || site.part->has_boxes) return false;
      if (writer == nullptr || writer->part != site.part) {
        writer = &site;
        buffer = {};
        return false;
      }
      if (!buffer) {
        buffer = AddSharedBuffer(draft_, *site.part,
                                 {.op = id, .place = Place::kShared, .slot_bits = SlotBits(body_[id].type())});
        writer->stage->writes.push_back(buffer);
      }
      Read(buffer, demand);
      return true;
    });
    demands_.Truncate(id, demands_[id].size() - served.size());
  }

  void Charge(const Op& op, const Demand& demand, double flops) {
    Work& work = *stages_[demand.stage].work;
    work.flops += flops;
    work.code_size += demand.copies;
    if (!demand.shared_by_lanes) return;
    work.row_flops += flops;
    work.row_code_size += demand.copies;
    if (op.size > 0 && work.elements % op.size == 0) work.row_length = Gcd(work.row_length, work.elements / op.size);
  }

  void Count(OpId id, const Demand& demand) {
    const Op& op = body_[id];
    Work& work = *stages_[demand.stage].work;
    Charge(op, demand, double{op.flops} * demand.evaluations / (demand.shared_by_lanes ? kTypicalVectorWidth : 1));
    if (op.opcode == Opcode::kScatter) {
      const double tries = double{demand.evaluations} * body_.links(id).back().reads;
      work.flops += kFlopsOfTryingUpdate * tries;
      work.code_size += demand.copies * body_.links(id).back().reads;
    } else if (op.opcode == Opcode::kReduce || op.opcode == Opcode::kReduceWindow || op.opcode == Opcode::kDot) {
      work.has_inner_loop |= !demand.shared_by_lanes;
      work.loops_along_memory |= !demand.shared_by_lanes && op.reduction && op.reduction->is_row;
      work.operations += double{demand.evaluations} * body_.links(id).front().reads;
    } else if (Category(op.opcode) == OpCategory::kElementwise && op.opcode != Opcode::kCopy) {
      work.operations += demand.evaluations;
    }
  }

  // Each part draws an input from memory once. What it reads beyond that is in a cache.
  void CountLoads(OpId id) {
    const Shape& shape = *body_[id].shape;
    const auto whole = static_cast<double>(shape.byte_size);
    const double element_bytes = shape.stored_bits / 8.0;
    const auto warp = static_cast<double>(draft_.device.warp_size);
    const PartDraft* part = nullptr;
    uint32_t stage = demands_[id].empty() ? 0 : demands_[id].front().stage;
    double unread = 0;
    double total = 0;
    for (const Demand& each : demands_[id]) {
      Work& work = *stages_[each.stage].work;
      if (std::exchange(part, stages_[each.stage].part) != stages_[each.stage].part) unread = whole;
      const double loads = each.evaluations / (each.shared_by_lanes ? kTypicalVectorWidth : 1);
      const double bytes = element_bytes * each.evaluations;
      const double fresh = std::min(unread, bytes);
      unread -= fresh;
      total += bytes;
      work.loads += loads;
      Charge(body_[id], each, kFlopsOfAccess * loads);
      work.bytes_from_memory += fresh;
      if (std::exchange(stage, each.stage) != each.stage && each.evaluations <= 2 * static_cast<float>(body_[id].size))
        work.bytes_reloaded += bytes - fresh;
      work.bytes_loaded += std::max(fresh, element_bytes * loads);
      if (const double stride_bytes = each.stride * element_bytes; stride_bytes > 0) {
        const double waste = std::max(0.0, std::min(kSectorBytes, stride_bytes) - element_bytes);
        work.bytes_strided += waste * std::min(loads, fresh / element_bytes);
        const double lines = std::min({1.0, stride_bytes / kLineBytes, whole / kLineBytes / warp});
        work.scattered_lines += each.shared_by_lanes ? 0 : loads * lines;
      }
      if (each.shared_by_lanes) continue;
      if (body_[id].size < work.elements / 8) {
        work.column_inputs += body_[id].size > 1 ? 1 : 0;
      } else if (each.stride == 0) {
        NoteWidth(work, shape.stored_bits);
        // A thread that folds a short row takes all of it.
        const double folded_bits = std::min(8 * fresh / static_cast<double>(work.elements), 8.0 * kLineBytes);
        if (work.loops_along_memory) work.widest_bits = std::max(work.widest_bits, static_cast<int>(folded_bits) / 2);
      }
    }
    ++draft_.inputs_read;
    draft_.bytes_needed += std::min(total, whole);
  }

  Draft& draft_;
  const Body& body_;
  Demands demands_;
  std::pmr::vector<Site> stages_{&draft_.memory};
  std::pmr::vector<Readable> readable_{&draft_.memory};
  OpTable<uint32_t> first_buffer_;  // Counting from 1.
};

}  // namespace

void TallyWork(Draft& draft) { WorkTally(draft).Run(); }

}  // namespace hlofuse::native
