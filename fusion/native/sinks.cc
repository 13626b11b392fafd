// Chooses the ops that sweeps exist for. Every other op is computed by each thread that needs it.

#include <algorithm>
#include <functional>
#include <utility>

#include "hlofuse/fusion/kernel/arithmetic.h"
#include "hlofuse/fusion/kernel/reduction.h"
#include "hlofuse/fusion/native/demand.h"
#include "hlofuse/fusion/native/draft.h"

namespace hlofuse::native {
namespace {

// In flops. A trip through shared memory, with its barrier, costs about this much for each element.
constexpr float kFlopsOfKeeping = 64;
constexpr float kFlopsOfLoad = 8;
constexpr float kLanesOfVector = 4;
constexpr float kLargestCone = 1e9F;
// Elements, so that several values of one granule fit in shared memory.
constexpr int64_t kMaxKeptGranule = 4096;
constexpr int64_t kMaxSpreadWidth = 8192;
constexpr size_t kUsualKeptValues = 8;

class SinkFinder {
 public:
  explicit SinkFinder(Draft& draft)
      : draft_(draft),
        body_(draft.body),
        facts_(body_, draft.memory),
        demands_(body_, draft.memory, Demands::Scope::kNoGivenOps) {}

  Verdict Run() {
    const size_t results = body_.results().size();
    draft_.overwritten.assign(results, {});
    draft_.sinks.reserve(results + kUsualKeptValues);
    ListResults();
    SurveyUpstream();
    for (const OpId id : body_.ids() | std::views::reverse) {
      if (facts_[id].result_count == 0 && (body_[id].is_given || demands_[id].empty())) continue;
      if (Verdict verdict = Visit(id); !verdict) return verdict;
    }
    return Allow();
  }

 private:
  struct Facts {
    float cone = 0;          // The flops of computing one element from the inputs. A scalar is computed once.
    bool near_rows = false;  // It shares work with a row reduction, or follows one.
    // Of the sinks downstream that one block could not take: their granules from here, and the largest loop.
    int64_t granules = 0;
    int64_t reach = 0;
    uint32_t result_count = 0;
    bool is_shared = false;  // A reduction that threads share.
  };

  // Sorts the results' numbers in the order in which their ops are visited.
  void ListResults() {
    const std::span<const OpId> results = body_.results();
    const std::span<uint32_t> numbers(AllocateArray<uint32_t>(draft_.memory, results.size()), results.size());
    for (uint32_t number = 0; number < results.size(); ++number) {
      numbers[number] = number;
      ++facts_[body_.BehindBitcasts(results[number])].result_count;
    }
    std::ranges::reverse(numbers);
    const auto key = [&](uint32_t number) { return std::pair(body_.BehindBitcasts(results[number]), number); };
    if (!std::ranges::is_sorted(numbers, std::greater(), key)) std::ranges::sort(numbers, std::greater(), key);
    unvisited_results_ = numbers;
  }

  void SurveyUpstream() {
    for (const OpId id : body_.ids() | std::views::reverse) {
      const Op& op = body_[id];
      Facts& facts = facts_[id];
      facts.is_shared =
          op.reduction && draft_.residency != Residency::kNothing && SuitsWarps(*op.reduction, draft_.device);
      if (facts.is_shared && op.reduction->is_row && op.size > 1) facts_[body_.operand(id, 0)].near_rows = true;
      if (!facts.near_rows) continue;
      for (const Link& each : body_.links(id)) facts_[each.operand].near_rows |= each.in_step;
    }
    for (const OpId id : body_.ids()) {
      Facts& facts = facts_[id];
      float cone = body_[id].is_input() ? kFlopsOfLoad : body_[id].flops;
      for (const Link& each : body_.links(id)) {
        facts.near_rows |= facts_[each.operand].near_rows;
        cone += each.reads * facts_[each.operand].cone;
      }
      facts.cone = body_[id].size <= 1 ? 0 : facts.is_shared ? kFlopsOfLoad : std::min(cone, kLargestCone);
    }
  }

  Verdict Visit(OpId id) {
    const Op& op = body_[id];
    Sink sink{.op = id, .looped = id, .results = unvisited_results_.first(facts_[id].result_count)};
    unvisited_results_ = unvisited_results_.subspan(sink.results.size());
    const bool is_used = !demands_[id].empty();
    if (op.size == 0) return Allow();

    if (op.opcode == Opcode::kScatter && (is_used || body_.results().size() > 1))
      return Refuse(Reason::kScatterAsProducer);
    if (!sink.results.empty() && (op.opcode == Opcode::kScatter || op.opcode == Opcode::kDynamicUpdateSlice)) {
      if (Verdict verdict = PlaceUpdate(sink); !verdict) return verdict;
    }
    if (facts_[id].is_shared) {
      PlaceReduce(sink, is_used);
    } else if (is_used && draft_.keeps_elements && IsWorthKeeping(id)) {
      sink.is_kept = draft_.residency == Residency::kHalos || CanKeepInRuns(id);
      draft_.wants_halos |= !sink.is_kept;
    }
    if (sink.is_kept) demands_.Truncate(id, 0);
    if (is_used && !sink.is_kept) PassOn(id, facts_[id].granules, facts_[id].reach);
    if ((sink.is_kept || !sink.results.empty()) && draft_.LoopSize(sink) > 0) Add(sink);
    demands_.PassOn(id);
    return Allow();
  }

  Verdict PlaceUpdate(Sink& sink) {
    const bool is_scatter = body_[sink.op].opcode == Opcode::kScatter;
    const OpId buffer = BufferToOverwrite(body_, sink.op);
    if (buffer) {
      draft_.overwritten[sink.results.front()] = buffer;
      sink.kind = is_scatter ? Sink::Kind::kScatter : Sink::Kind::kWindow;
      sink.looped = body_.operand(sink.op, is_scatter ? 2 : 1);
    }
    if (buffer || !is_scatter) return Allow();
    const bool is_in_memory = body_[body_.BehindBitcasts(body_.operand(sink.op, 0))].is_input();
    return Refuse(is_in_memory ? Reason::kReadsUpdatedBuffer : Reason::kComputesUpdatedBuffer);
  }

  void PlaceReduce(Sink& sink, bool is_used) {
    const Op& op = body_[sink.op];
    const Facts& facts = facts_[sink.op];
    sink.kind = Sink::Kind::kReduce;
    sink.looped = body_.operand(sink.op, 0);
    const int64_t elements = draft_.LoopSize(sink);
    const int64_t granules = op.permutes_results ? 1 : facts.granules;
    sink.is_kept =
        is_used && (facts.granules == 0 || EnoughBlocks(granules, std::max(facts.reach, elements), draft_.device));

    const ReductionDimensions& shape = *op.reduction;
    const int64_t width = shape.is_row ? 1 : shape.minor;
    const bool can_spread = facts.granules == 0 && draft_.residency < Residency::kReductions && op.link_count == 2 &&
                            !op.permutes_results && width <= kMaxSpreadWidth && (!shape.is_row || shape.major == 1);
    const bool follows_rows = !shape.is_row && facts_[sink.looped].near_rows;
    const int64_t own_blocks = op.size / width * (follows_rows ? 1 : CeilDiv(width, draft_.device.warp_size));
    if (can_spread && !EnoughBlocks(own_blocks, elements, draft_.device)) sink.kind = Sink::Kind::kSpread;
  }

  bool IsWorthKeeping(OpId id) {
    const Op& op = body_[id];
    if (op.is_input() || op.size == 1 || op.shape->is_tuple() || draft_.residency > Residency::kInputs) return false;
    // A view is as cheap to apply again, and its operand is no larger.
    if (op.opcode == Opcode::kBitcast || op.opcode == Opcode::kBroadcast) return false;
    float evaluations = 0;
    for (const Demand& each : demands_[id])
      evaluations += each.evaluations / (each.shared_by_lanes ? kLanesOfVector : 1);
    return (evaluations / static_cast<float>(op.size) - 1) * facts_[id].cone >= kFlopsOfKeeping;
  }

  bool CanKeepInRuns(OpId id) const {
    const Facts& facts = facts_[id];
    const int64_t size = body_[id].size;
    const int64_t granules = facts.granules == 0 ? 1 : facts.granules;
    return size / granules <= kMaxKeptGranule && EnoughBlocks(granules, std::max(facts.reach, size), draft_.device);
  }

  // Tells the operands what the sinks behind `id` ask of them.
  void PassOn(OpId id, int64_t granules, int64_t reach) {
    if (granules == 0) return;
    for (const Link& each : body_.links(id)) {
      if (!body_[each.operand].is_given) Constrain(each.operand, Gcd(granules, each.granules), reach);
    }
  }

  void Constrain(OpId id, int64_t granules, int64_t reach) {
    if (granules == 0) return;
    Facts& facts = facts_[id];
    facts.granules = Gcd(facts.granules, granules);
    facts.reach = std::max(facts.reach, reach);
  }

  void Add(Sink& sink) {
    const OpId id = sink.op;
    const int64_t elements = draft_.LoopSize(sink);
    const Facts downstream = sink.is_kept ? facts_[id] : Facts();
    sink.ends_small = downstream.granules == 0 && elements <= kOneBlockElements;
    const int64_t reach = std::max(downstream.reach, elements);

    // Sweeps of one size will share what they compute in step, except that each halo has a box of its own.
    const bool is_alone = draft_.residency == Residency::kHalos && sink.is_kept;
    const auto sweep = static_cast<uint32_t>(is_alone ? ~id.index() : elements % kSizesModulus);
    const Demand own{.sweep = sweep, .evaluations = static_cast<float>(elements)};
    if (sink.kind == Sink::Kind::kElements) {
      demands_.Add(id, own);
      if (!sink.ends_small) PassOn(id, Gcd(downstream.granules, elements), reach);
    } else {
      const bool is_update = sink.kind == Sink::Kind::kWindow || sink.kind == Sink::Kind::kScatter;
      for (const Link& each : body_.links(id).subspan(is_update ? 1 : 0)) {
        const bool is_looped = body_[each.operand].size == elements;
        demands_.Add(each.operand, is_looped ? own : Demand{sweep, 1, 1});
        if (!sink.ends_small)
          Constrain(each.operand, Gcd(downstream.granules, GranulesOfOperand(body_, sink, each)), reach);
      }
    }
    draft_.sink_of[id] = static_cast<int>(draft_.sinks.size());
    draft_.sinks.push_back(sink);
  }

  // A prime, to tell loop sizes apart by 32 bits.
  static constexpr int64_t kSizesModulus = 2'147'483'647;

  Draft& draft_;
  const Body& body_;
  OpTable<Facts> facts_;
  Demands demands_;
  std::span<const uint32_t> unvisited_results_;
};

}  // namespace

int64_t GranulesOfOperand(const Body& body, const Sink& sink, const Link& link) {
  const Op& op = body[sink.op];
  if (sink.kind == Sink::Kind::kElements) return link.granules;
  if (sink.kind == Sink::Kind::kReduce) return op.permutes_results ? 1 : link.granules;
  if (link.operand != sink.looped || sink.kind == Sink::Kind::kScatter) return 1;
  const bool has_rows = sink.kind == Sink::Kind::kSpread && !op.reduction->is_row;
  return body[sink.looped].size / (has_rows ? op.reduction->minor : 1);
}

Verdict FindSinks(Draft& draft) { return SinkFinder(draft).Run(); }

}  // namespace hlofuse::native
