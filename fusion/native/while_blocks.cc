// A block takes some rows through all the trips, in stages. Each state has two copies in shared memory, and a trip
// reads one and writes the other.

#include <algorithm>
#include <cmath>
#include <tuple>

#include "hlofuse/fusion/facts/budget.h"
#include "hlofuse/fusion/facts/reduction.h"
#include "hlofuse/fusion/native/demand.h"
#include "hlofuse/fusion/native/folds.h"
#include "hlofuse/fusion/native/registers.h"
#include "hlofuse/fusion/native/while_match.h"

namespace hlofuse::native {
namespace {

constexpr int64_t kWidestVector = 4;
constexpr int64_t kMostTestedElements = 64;  // Each thread reads them all.
constexpr float kLongSum = 8;                // Of a dot. A longer one gains from a thread for each result.
constexpr float kFlopsOfRead = 8;
constexpr double kCyclesPerFlop = 1;   // Of a thread that waits for nothing else.
constexpr double kLoadsPerCycle = 32;  // Of a core.

enum class Phase : uint8_t { kStart, kTest, kTrip, kEnd };

// Stages run in this order, and outputs with equal keys share one.
struct StageKey {
  Phase phase = Phase::kStart;
  int level = 0;
  bool is_whole = false;         // Every block computes all of it.
  bool is_first_blocks = false;  // Only one need do so, since it goes to memory.
  int64_t size = 0;
  OpId reduce = {};

  auto operator<=>(const StageKey&) const = default;
};

class WhileStager {
 public:
  WhileStager(const Body& body, const WhileFacts& facts, const RowSplit& split, const Device& device,
              WhileDraft& result)
      : body_(body),
        facts_(facts),
        split_(split),
        result_(result),
        loop_(*result.blueprint.recurrence),
        draft_{.body = body,
               .device = device,
               .memory = memory_,
               .residency = Residency::kReductions,
               .most_shared_bytes = device.shared_memory_per_block_bytes,
               .live_words = CountLiveWords(body, memory_)},
        part_(draft_.parts.emplace_back(memory_)),
        is_kept_(body.size()) {}

  Verdict Run() {
    ChooseTile();
    if (part_.part.block_count > kMaxBlocks) return Refuse(Reason::kNoEmitter);
    if (facts_.test && TileSize(facts_.test, IsWhole(facts_.test)) > kMostTestedElements)
      return Refuse(Reason::kNoEmitter);
    ChooseKeptValues();
    ListOutputs();
    FormStages();
    if (draft_.shared_memory_bytes > draft_.most_shared_bytes)
      return Refuse(Reason::kStateTooLarge, draft_.shared_memory_bytes, draft_.most_shared_bytes);
    TallyWork(draft_);
    PlaceBarriers();
    double code_size = 0;
    for (const Work& each : part_.work) code_size += each.code_size;
    if (Verdict fits = FitsCodeSize(code_size); !fits) return fits;
    result_.blueprint.registers_per_thread = EstimateRegisters(draft_);
    PriceTrip();
    result_.threads = draft_.threads;
    result_.shared_memory_bytes = draft_.shared_memory_bytes;
    result_.blueprint.buffers = std::move(draft_.buffers);
    result_.blueprint.parts.push_back(std::move(part_.part));
    return Allow();
  }

 private:
  bool IsWhole(OpId like) const { return split_.is_split[like] == 0; }
  int64_t TileSize(OpId id, bool is_whole) const {
    return is_whole ? body_[id].size : body_[id].size / split_.rows * rows_;
  }
  Box BoxOf(OpId id, bool is_whole) const {
    const int64_t extent = TileSize(id, is_whole);
    return {{body_[id].size, extent, 0, is_whole ? 0 : extent}};
  }
  bool IsFold(OpId id) const {
    return body_[id].reduction && !body_[id].permutes_results && SuitsWarps(*body_[id].reduction, draft_.device);
  }

  void ChooseTile() {
    int64_t longest = 1;
    for (const OpId id : body_.ids()) {
      if (facts_.is_live[id] != 0 && !IsWhole(id)) longest = std::max(longest, body_[id].size / split_.rows);
    }
    const Device& device = draft_.device;
    rows_ = PowerOfTwoBelow(std::min(split_.rows, kWidestVector * kTuning.usual_threads / longest));
    if (facts_.test && !IsWhole(facts_.test)) rows_ = std::min(rows_, device.warp_size);
    while (rows_ > 1 && rows_ * longest > device.warp_size && split_.rows / rows_ < device.core_count) rows_ /= 2;
    const int64_t blocks = CeilDiv(split_.rows, rows_);
    part_.part = {.grid = {blocks}, .block_count = blocks};
  }

  // From the outputs back, as in stage_outputs.cc, but counting for one tile.
  void ChooseKeptValues() {
    IdVector<OpId, float> recompute_flops(body_.size());
    for (const OpId id : body_.ids()) {
      float flops = body_[id].link_count == 0 ? kFlopsOfRead : body_[id].flops;
      for (const Link& each : IsFold(id) ? std::span<const Link>() : body_.links(id))
        flops += each.reads * recompute_flops[each.operand];
      recompute_flops[id] =
          body_[id].is_immediate ? 0 : std::min(flops, kTuning.flops_of_keeping * kTuning.flops_of_keeping);
    }
    Demands demands(body_, memory_, Demands::Scope::kNoGivenOps);
    const auto demand = [&](OpId id, int64_t elements) {
      demands.Add(id, {.stage = static_cast<uint32_t>(elements), .evaluations = static_cast<float>(elements)});
    };
    for (const Carried& each : facts_.states) demand(each.next, TileSize(each.next, IsWhole(each.state)));
    for (const Stack& each : facts_.stacks) {
      const OpId slice = body_.operand(each.update, 1);
      demand(slice, TileSize(slice, IsWhole(slice)));
    }
    if (facts_.test) demand(facts_.test, TileSize(facts_.test, IsWhole(facts_.test)));
    for (const OpId id : body_.ids() | std::views::reverse) {
      const Op& op = body_[id];
      if (demands[id].empty() || op.link_count == 0) continue;
      const int64_t own = TileSize(id, split_.is_read_anywhere[id] != 0);
      float evaluations = 0;
      for (const Demand& each : demands[id]) evaluations += each.evaluations;
      // All threads would compute a scalar side by side, which takes no longer than for one to do so.
      const float repeats = own == 1 ? 0 : evaluations / static_cast<float>(own) - 1;
      const bool is_view = op.opcode == Opcode::kBitcast || op.opcode == Opcode::kBroadcast || op.shape->is_tuple();
      const bool is_long_sum = (op.opcode == Opcode::kDot || op.opcode == Opcode::kReduce) && !op.shape->is_tuple() &&
                               body_.links(id).front().reads >= kLongSum;
      const bool is_worth_it = !is_view &&
                               (repeats * recompute_flops[id] >= kTuning.flops_of_keeping || facts_.varies[id] == 0) &&
                               own > 1 && op.flops > 0;
      is_kept_[id] = own <= kTuning.most_kept_elements && evaluations >= static_cast<float>(own) / 2 &&
                             (IsFold(id) || is_long_sum || is_worth_it)
                         ? 1
                         : 0;
      if (is_kept_[id] != 0) {
        demands.Truncate(id, 0);
        demand(id, own);
      }
      demands.PassOn(id);
    }
  }

  int64_t Claim(int64_t bytes) { return std::exchange(draft_.shared_memory_bytes, draft_.shared_memory_bytes + bytes); }

  Buffer InSharedMemory(OpId id, bool is_whole) {
    Buffer buffer{.op = id,
                  .place = Place::kShared,
                  .slot_bits = SlotBits(body_[id].type()),
                  .box = BoxOf(id, is_whole),
                  .strides = {1}};
    buffer.at = Claim(SharedBytesOf(buffer));
    return buffer;
  }

  BufferId AddOutput(StageKey key, const Buffer& buffer) {
    key.size = body_[buffer.op].size;
    key.is_first_blocks = key.is_whole && buffer.place != Place::kShared && part_.part.block_count > 1;
    return outputs_.emplace_back(key, draft_.buffers.Add(buffer)).second;
  }

  // Returns the number of kept values on the longest path.
  int ListKeptValues() {
    IdVector<OpId, uint8_t> is_tested(body_.size());
    if (facts_.test) is_tested[facts_.test] = 1;
    for (const OpId id : body_.ids() | std::views::reverse) {
      for (const Link& each : body_.links(id)) is_tested[each.operand] |= is_tested[id];
    }
    IdVector<OpId, int> levels(body_.size());
    int highest = 0;
    for (const OpId id : body_.ids()) {
      for (const Link& each : body_.links(id)) {
        if (facts_.varies[each.operand] == facts_.varies[id]) levels[id] = std::max(levels[id], levels[each.operand]);
      }
      if (is_kept_[id] == 0) continue;
      const StageKey key{.phase = facts_.varies[id] == 0 ? Phase::kStart
                                  : is_tested[id] != 0   ? Phase::kTest
                                                         : Phase::kTrip,
                         .level = levels[id]++,
                         .is_whole = split_.is_read_anywhere[id] != 0,
                         .reduce = IsFold(id) ? id : OpId()};
      for (const OpId leaf : body_.Leaves(id)) {
        Buffer buffer = InSharedMemory(leaf, key.is_whole);
        buffer.any_index = true;
        AddOutput(key, buffer);
      }
      highest = std::max(highest, levels[id]);
    }
    return highest;
  }

  // What no later stage of a trip reads is computed last, where the most work is shared.
  void ListOutputs() {
    const int last = ListKeptValues();
    for (const Carried& each : facts_.states) {
      const bool is_whole = IsWhole(each.state);
      Buffer current = InSharedMemory(each.initial, is_whole);
      Buffer next = InSharedMemory(each.next, is_whole);
      current.swap_slots = 8 * (next.at - current.at) / current.slot_bits;
      next.swap_slots = -current.swap_slots;
      AddOutput({Phase::kTrip, last, is_whole}, next);
      current.same_memory = AddOutput({Phase::kStart, last, is_whole}, current);
      current.op = each.state;
      current.any_index = true;
      draft_.states.push_back(draft_.buffers.Add(current));
      for (int64_t number = 0; number < std::ssize(body_.results()); ++number) {
        if (body_.results()[static_cast<size_t>(number)] == each.state)
          AddOutput({Phase::kEnd, 0, is_whole}, {.op = each.state, .at = number});
      }
    }
    for (const Stack& each : facts_.stacks) {
      const OpId slice = body_.operand(each.update, 1);
      AddOutput({Phase::kTrip, last, IsWhole(slice)},
                {.op = slice, .place = Place::kWindow, .at = each.result, .owner = each.update});
    }
    if (facts_.test)
      loop_.tested =
          AddOutput({Phase::kTest, last, IsWhole(facts_.test)}, InSharedMemory(facts_.test, IsWhole(facts_.test)));
  }

  int64_t LoopSize(const StageKey& key) const {
    return key.reduce ? body_[body_.operand(key.reduce, 0)].size : key.size;
  }
  int64_t LoopSizeOfTile(const StageKey& key) const {
    return key.is_whole ? LoopSize(key) : LoopSize(key) / split_.rows * rows_;
  }

  void AddStage(const StageKey& key, OpId hero) {
    Stage stage{.hero = key.reduce ? key.reduce : hero, .box = BoxOf(hero, key.is_whole)};
    const int64_t widest = PowerOfTwoBelow(std::min(kWidestVector, LoopSizeOfTile(key) / draft_.threads));
    stage.vector_width = Gcd(Gcd(widest, key.size), stage.box.front().extent);
    if (key.is_first_blocks) stage.unit_ranges.push_back({.size = part_.part.block_count, .step = 1});
    if (key.reduce) {
      stage.emitter = Emitter::kReduction;
      stage.reduces = {key.reduce};
      stage.fold = PlanFold(draft_, *body_[key.reduce].reduction, stage.box.front().extent, widest, stage.reduces);
      stage.fold.exchange_at = Claim(ExchangeBytes(body_, stage.fold, stage.reduces));
      stage.vector_width = stage.fold.vector_width;
    }
    part_.part.stages.push_back(std::move(stage));
    part_.work.push_back({.level = key.level, .elements = LoopSize(key)});
    keys_.push_back(key);
  }

  void FormStages() {
    std::ranges::sort(outputs_);
    int64_t widest = 1;
    for (const auto& [key, buffer] : outputs_) widest = std::max(widest, LoopSizeOfTile(key));
    const bool has_few_blocks = part_.part.block_count <= draft_.device.core_count;
    draft_.threads = std::clamp(PowerOfTwoAbove(widest), draft_.device.warp_size,
                                has_few_blocks ? kTuning.most_threads : kTuning.usual_threads);
    for (const auto& [key, buffer] : outputs_) {
      if (keys_.empty() || keys_.back() != key) AddStage(key, draft_.buffers[buffer].op);
      Stage& stage = part_.part.stages.back();
      (key.reduce ? stage.reduced_writes : stage.writes).push_back(buffer);
    }
    const auto first_of = [&](Phase phase) {
      return static_cast<size_t>(std::ranges::lower_bound(keys_, phase, {}, &StageKey::phase) - keys_.begin());
    };
    loop_.first_test_stage = first_of(Phase::kTest);
    loop_.first_trip_stage = first_of(Phase::kTrip);
    loop_.first_end_stage = first_of(Phase::kEnd);
  }

  void PlaceBarriers() {
    std::vector<BufferId> unsettled;
    for (size_t at = 0; at < keys_.size(); ++at) {
      Stage& stage = part_.part.stages[at];
      stage.waits = (at > 0 && keys_[at].phase != keys_[at - 1].phase) ||
                    std::ranges::find_first_of(stage.reads, unsettled) != stage.reads.end();
      if (stage.waits) unsettled.clear();
      for (const auto* writes : {&stage.writes, &stage.reduced_writes})
        unsettled.insert(unsettled.end(), writes->begin(), writes->end());
    }
  }

  void PriceTrip() {
    const Device& device = draft_.device;
    const auto blocks = static_cast<double>(part_.part.block_count);
    double waiting_ns = 0;
    double busy_cycles = 0;
    for (size_t at = loop_.first_test_stage; at < loop_.first_end_stage; ++at) {
      const Stage& stage = part_.part.stages[at];
      const Work& work = part_.work[at];
      const double share = keys_[at].is_whole ? 1 : 1 / blocks;
      const auto threads = static_cast<double>(std::min(draft_.threads, LoopSizeOfTile(keys_[at])));
      const double passes = stage.reduces.empty()
                                ? 0
                                : static_cast<double>(CeilDiv(stage.box.front().extent, stage.fold.results_per_pass));
      waiting_ns += (stage.waits ? kTuning.barrier_ns : 0) + passes * kTuning.fold_ns +
                    share * work.flops / threads * kCyclesPerFlop / device.clock_ghz;
      if (work.loads > 0)
        waiting_ns += kTuning.cache_latency_ns * std::ceil(share * work.loads / threads / kTuning.elements_in_flight);
      const double in_whole_warps = std::max(1.0, static_cast<double>(device.warp_size) / threads);
      busy_cycles += share * in_whole_warps *
                     std::max(work.flops / 2 / static_cast<double>(device.fpus_per_core), work.loads / kLoadsPerCycle);
      result_.flops += share * blocks * work.flops;
      result_.operations += share * blocks * work.operations;
      result_.bytes_read += work.bytes_from_memory;
    }
    const auto streams = [&](OpId id) {
      return facts_.is_live[id] != 0 && facts_.varies[id] != 0 &&
             (body_[id].opcode == Opcode::kDynamicSlice || body_[id].opcode == Opcode::kGather);
    };
    if (std::ranges::any_of(body_.ids(), streams)) waiting_ns += kTuning.memory_latency_ns;
    const double of_core = std::ceil(blocks / static_cast<double>(device.core_count));
    result_.core_ns =
        std::max(std::ceil(blocks / ResidentBlocks(draft_)) * waiting_ns, of_core * busy_cycles / device.clock_ghz);
  }

  const Body& body_;
  const WhileFacts& facts_;
  const RowSplit& split_;
  WhileDraft& result_;
  Recurrence& loop_;
  WorkingMemory memory_;
  Draft draft_;
  PartDraft& part_;
  int64_t rows_ = 1;  // Of a tile.
  IdVector<OpId, uint8_t> is_kept_;
  std::vector<std::pair<StageKey, BufferId>> outputs_;
  std::vector<StageKey> keys_;  // By stage.
};

}  // namespace

Verdict DraftWhileInBlocks(const Body& body, const WhileFacts& facts, const RowSplit& split, const Device& device,
                           WhileDraft& draft) {
  return WhileStager(body, facts, split, device, draft).Run();
}

}  // namespace hlofuse::native
