// Chooses the ops that sweeps exist for. Every other op is computed by each thread that needs it.

#include <algorithm>
#include <numeric>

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

class SinkFinder {
 public:
  explicit SinkFinder(Draft& draft) : draft_(draft), body_(draft.body), facts_(body_.size()), demands_(body_) {}

  Verdict Run() {
    draft_.sink_of.assign(body_.size(), -1);
    draft_.overwritten.assign(body_.results().size(), {});
    for (size_t number = 0; number < body_.results().size(); ++number)
      results_.emplace_back(body_.BehindBitcasts(body_.results()[number]), number);
    std::ranges::sort(results_);
    SurveyUpstream();
    for (const OpId id : body_.ids() | std::views::reverse) {
      if (Verdict verdict = Visit(id); !verdict) return verdict;
    }
    return Allow();
  }

 private:
  struct Facts {
    float cone = 0;          // The flops of computing one element from the inputs.
    bool near_rows = false;  // It shares work with a row reduction, or follows one.
    // Of the sinks downstream that one block could not take: their granules from here, and the largest loop.
    int64_t granules = 0;
    int64_t reach = 0;
  };

  bool IsShared(const Op& op) const {
    return draft_.residency != Residency::kNothing && op.reduction && SuitsWarps(*op.reduction, draft_.device);
  }

  void SurveyUpstream() {
    for (const OpId id : body_.ids() | std::views::reverse) {
      const Op& op = body_[id];
      if (IsShared(op) && op.reduction->is_row && op.size > 1) facts_[body_.operand(id, 0)].near_rows = true;
      if (!facts_[id].near_rows) continue;
      for (const Link& each : body_.links(id)) facts_[each.operand].near_rows |= each.in_step;
    }
    for (const OpId id : body_.ids()) {
      Facts& facts = facts_[id];
      facts.cone = body_[id].is_input() ? kFlopsOfLoad : body_[id].flops;
      for (const Link& each : body_.links(id)) {
        facts.near_rows |= facts_[each.operand].near_rows;
        if (body_[each.operand].size > 1) facts.cone += each.reads * facts_[each.operand].cone;
      }
      facts.cone = IsShared(body_[id]) ? kFlopsOfLoad : std::min(facts.cone, kLargestCone);
    }
  }

  Verdict Visit(OpId id) {
    const Op& op = body_[id];
    Sink sink{.op = id, .looped = id};
    for (; !results_.empty() && results_.back().first == id; results_.pop_back())
      sink.results.push_back(static_cast<int64_t>(results_.back().second));
    const bool is_used = !demands_[id].empty();
    if ((sink.results.empty() && !is_used) || op.size == 0) return Allow();

    if (op.opcode == Opcode::kScatter && (is_used || body_.results().size() > 1))
      return Refuse(Reason::kScatterAsProducer);
    if (!sink.results.empty() && (op.opcode == Opcode::kScatter || op.opcode == Opcode::kDynamicUpdateSlice)) {
      if (Verdict verdict = PlaceUpdate(sink); !verdict) return verdict;
    }
    if (IsShared(op)) {
      PlaceReduce(sink, is_used);
    } else if (is_used && IsWorthKeeping(id)) {
      sink.is_kept = draft_.residency == Residency::kHalos || CanKeepInRuns(id);
      draft_.wants_halos |= !sink.is_kept;
    }
    if (sink.is_kept) demands_[id].clear();
    if (is_used && !sink.is_kept) PassOn(id, facts_[id].granules, facts_[id].reach);
    if ((sink.is_kept || !sink.results.empty()) && draft_.LoopSize(sink) > 0) Add(sink);
    demands_.PassOn(id);
    return Allow();
  }

  Verdict PlaceUpdate(Sink& sink) {
    const bool is_scatter = body_[sink.op].opcode == Opcode::kScatter;
    const OpId buffer = BufferToOverwrite(body_, sink.op);
    if (buffer) {
      draft_.overwritten[static_cast<size_t>(sink.results.front())] = buffer;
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
    for (const Link& each : body_.links(id))
      Constrain(each.operand, granules == 0 ? 0 : std::gcd(granules, each.granules), reach);
  }

  void Constrain(OpId id, int64_t granules, int64_t reach) {
    if (granules == 0) return;
    Facts& facts = facts_[id];
    facts.granules = std::gcd(facts.granules, granules);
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
      if (!sink.ends_small) PassOn(id, std::gcd(downstream.granules, elements), reach);
    } else {
      const bool is_update = sink.kind == Sink::Kind::kWindow || sink.kind == Sink::Kind::kScatter;
      for (const Link& each : body_.links(id).subspan(is_update ? 1 : 0)) {
        const bool is_looped = body_[each.operand].size == elements;
        demands_.Add(each.operand, is_looped ? own : Demand{sweep, 1, 1});
        if (!sink.ends_small)
          Constrain(each.operand, std::gcd(downstream.granules, GranulesOfOperand(body_, sink, each)), reach);
      }
    }
    draft_.sink_of[id] = static_cast<int>(draft_.sinks.size());
    draft_.sinks.push_back(std::move(sink));
  }

  // A prime, to tell loop sizes apart by 32 bits.
  static constexpr int64_t kSizesModulus = 2'147'483'647;

  Draft& draft_;
  const Body& body_;
  IdVector<OpId, Facts> facts_;
  Demands demands_;
  std::vector<std::pair<OpId, size_t>> results_;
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
