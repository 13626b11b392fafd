// Chooses the ops that stages exist for. Every other op is computed by each thread that needs it.

#include <algorithm>
#include <functional>
#include <utility>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/facts/reduction.h"
#include "hlofuse/fusion/native/demand.h"
#include "hlofuse/fusion/native/draft.h"
#include "hlofuse/fusion/native/scans.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse::native {
namespace {

constexpr float kFlopsOfLoad = 8;
constexpr float kLanesOfVector = 4;
constexpr float kMostRecomputeFlops = 1e9F;
constexpr size_t kUsualKeptValues = 8;

class StageOutputFinder {
 public:
  explicit StageOutputFinder(Draft& draft)
      : draft_(draft),
        body_(draft.body),
        facts_(body_, draft.memory),
        demands_(body_, draft.memory, Demands::Scope::kNoGivenOps) {}

  Verdict Run() {
    const size_t results = body_.results().size();
    draft_.overwritten.assign(results, {});
    draft_.outputs.reserve(results + kUsualKeptValues);
    ListResults();
    SurveyUpstream();
    for (const OpId id : body_.ids() | std::views::reverse) {
      if (facts_[id].result_count == 0 && !facts_[id].concatenate && (body_[id].is_given || demands_[id].empty()))
        continue;
      if (Verdict verdict = Visit(id); !verdict) return verdict;
    }
    return Allow();
  }

 private:
  struct Facts {
    float recompute_flops = 0;  // The flops of computing one element from the inputs. A scalar is computed once.
    bool near_rows = false;     // It shares work with a row reduction, or follows one.
    // Of the outputs downstream that one block could not take: their partitions from here, and the largest loop.
    int64_t partitions = 0;
    int64_t reach = 0;
    uint32_t result_count = 0;
    bool is_shared = false;  // A reduction that threads share.
    OpId concatenate;        // A result that it goes straight into.
    uint32_t concatenated_result = 0;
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
      float flops = body_[id].is_input() ? kFlopsOfLoad : body_[id].flops;
      for (const Link& each : body_.links(id)) {
        facts.near_rows |= facts_[each.operand].near_rows;
        flops += each.reads * facts_[each.operand].recompute_flops;
      }
      facts.recompute_flops = body_[id].size <= 1 ? 0
                              : facts.is_shared   ? kFlopsOfLoad
                                                  : std::min(flops, kMostRecomputeFlops);
    }
  }

  Verdict Visit(OpId id) {
    const Op& op = body_[id];
    StageOutput output{.op = id,
                       .looped = id,
                       .results = unvisited_results_.first(facts_[id].result_count),
                       .concatenate = facts_[id].concatenate,
                       .concatenated_result = facts_[id].concatenated_result};
    unvisited_results_ = unvisited_results_.subspan(output.results.size());
    const bool is_used = !demands_[id].empty();
    if (op.size == 0) return Allow();

    if (op.opcode == Opcode::kScatter && is_used && !op.stays_in_rows) return Refuse(Reason::kScatterAsProducer);
    if (op.opcode == Opcode::kConcatenate && !is_used && WriteOperandsApart(output)) return Allow();
    if (!output.results.empty() && IsUpdate(op.opcode)) {
      if (Verdict verdict = PlaceUpdate(output); !verdict) return verdict;
    }
    if (facts_[id].is_shared) {
      PlaceReduce(output, is_used);
    } else if (op.opcode == Opcode::kReduceWindow && TryScan(output, is_used)) {
      output.kind = StageOutput::Kind::kScan;
    } else if (is_used && draft_.keeps_elements && IsWorthKeeping(id)) {
      output.is_kept = draft_.residency == Residency::kHalos || CanKeepInRuns(id);
      draft_.wants_halos |= !output.is_kept;
    }
    if (output.is_kept) demands_.Truncate(id, 0);
    if (is_used && !output.is_kept) PassOn(id, facts_[id].partitions, facts_[id].reach);
    if (op.opcode == Opcode::kReduceWindow)
      draft_.scans_all_windows &= output.kind == StageOutput::Kind::kScan && is_used == output.is_kept;
    if ((output.is_kept || !output.results.empty() || output.concatenate) && draft_.LoopSize(output) > 0) Add(output);
    demands_.PassOn(id);
    return Allow();
  }

  Verdict PlaceUpdate(StageOutput& output) {
    const bool is_scatter = body_[output.op].opcode == Opcode::kScatter;
    const OpId buffer = BufferToOverwrite(body_, output.op);
    if (buffer) {
      draft_.overwritten[output.results.front()] = buffer;
      output.kind = is_scatter ? StageOutput::Kind::kScatter : StageOutput::Kind::kWindow;
      output.looped = body_.operand(output.op, PositionOfUpdates(body_[output.op].opcode));
    }
    if (buffer || !is_scatter || body_[output.op].stays_in_rows) return Allow();
    return Refuse(body_.UpdatedInput(output.op) ? Reason::kReadsUpdatedBuffer : Reason::kComputesUpdatedBuffer);
  }

  // Where a concatenate would cut the rows of a reduction off from their users, each operand gets stages of its own.
  bool WriteOperandsApart(const StageOutput& output) {
    const std::span<const Link> links = body_.links(output.op);
    if (!facts_[output.op].near_rows || output.results.size() != 1 || draft_.residency == Residency::kHalos ||
        draft_.residency > Residency::kInputs || links.size() > kTuning.most_concatenated_operands ||
        EnoughBlocks(links.front().partitions, body_[output.op].size, draft_.device)) {
      return false;
    }
    for (const Link& each : links) {
      const Op& operand = body_[each.operand];
      if (operand.user_count > 1 || operand.size == 0 || facts_[each.operand].result_count > 0 ||
          facts_[each.operand].is_shared || operand.opcode == Opcode::kGetTupleElement ||
          operand.opcode == Opcode::kScatter)
        return false;
    }
    for (const Link& each : links) {
      facts_[each.operand].concatenate = output.op;
      facts_[each.operand].concatenated_result = output.results.front();
    }
    return true;
  }

  // Threads share a running total, unless so few of its elements are needed that each is better summed alone.
  bool TryScan(StageOutput& output, bool is_used) {
    const bool may_scan = draft_.residency == Residency::kEverything || draft_.residency == Residency::kInputs;
    const std::optional<Scan> scan = may_scan && !output.concatenate ? AsScan(body_, output.op) : std::nullopt;
    if (!scan) return false;
    const Op& op = body_[output.op];
    const Facts& facts = facts_[output.op];
    float evaluations = 0;
    for (const Demand& each : demands_[output.op]) evaluations += each.evaluations;
    const bool is_dense = evaluations * static_cast<float>(scan->window) > 2 * static_cast<float>(op.size);
    const int64_t partitions = Gcd(facts.partitions == 0 ? 1 : facts.partitions, op.size / scan->length);
    output.is_kept = is_used && (is_dense || !output.results.empty()) &&
                     op.size / partitions <= kTuning.most_kept_elements &&
                     EnoughBlocks(partitions, std::max(facts.reach, op.size), draft_.device);
    return output.is_kept || !output.results.empty();
  }

  void PlaceReduce(StageOutput& output, bool is_used) {
    const Op& op = body_[output.op];
    const Facts& facts = facts_[output.op];
    output.kind = StageOutput::Kind::kReduce;
    output.looped = body_.operand(output.op, 0);
    const int64_t elements = draft_.LoopSize(output);
    const int64_t partitions = op.permutes_results ? 1 : facts.partitions;
    output.is_kept = is_used && (draft_.keeps_all_reductions || facts.partitions == 0 ||
                                 EnoughBlocks(partitions, std::max(facts.reach, elements), draft_.device));
    draft_.wants_boxes |= is_used && !output.is_kept && op.size > 1;

    const ReductionDimensions& shape = *op.reduction;
    const int64_t width = shape.is_row ? 1 : shape.minor;
    const bool can_spread = facts.partitions == 0 && draft_.residency < Residency::kReductions && op.link_count == 2 &&
                            !op.permutes_results && width <= kTuning.most_spread_columns &&
                            (!shape.is_row || shape.major == 1);
    const bool follows_rows = !shape.is_row && facts_[output.looped].near_rows;
    const int64_t own_blocks = op.size / width * (follows_rows ? 1 : CeilDiv(width, draft_.device.warp_size));
    if (can_spread && !EnoughBlocks(own_blocks, elements, draft_.device)) output.kind = StageOutput::Kind::kSpread;
  }

  bool IsWorthKeeping(OpId id) {
    const Op& op = body_[id];
    if (op.is_input() || op.size == 1 || op.shape->is_tuple() || draft_.residency > Residency::kInputs) return false;
    // A view is as cheap to apply again, and its operand is no larger.
    if (op.opcode == Opcode::kBitcast || op.opcode == Opcode::kBroadcast) return false;
    float evaluations = 0;
    for (const Demand& each : demands_[id])
      evaluations += each.evaluations / (each.shared_by_lanes ? kLanesOfVector : 1);
    return (evaluations / static_cast<float>(op.size) - 1) * facts_[id].recompute_flops >= kTuning.flops_of_keeping;
  }

  bool CanKeepInRuns(OpId id) const {
    const Facts& facts = facts_[id];
    const int64_t size = body_[id].size;
    const int64_t partitions = facts.partitions == 0 ? 1 : facts.partitions;
    return size / partitions <= kTuning.most_kept_elements &&
           EnoughBlocks(partitions, std::max(facts.reach, size), draft_.device);
  }

  // Tells the operands what the outputs behind `id` ask of them.
  void PassOn(OpId id, int64_t partitions, int64_t reach) {
    if (partitions == 0) return;
    for (const Link& each : body_.links(id)) {
      if (!body_[each.operand].is_given) Constrain(each.operand, Gcd(partitions, each.partitions), reach);
    }
  }

  void Constrain(OpId id, int64_t partitions, int64_t reach) {
    if (partitions == 0) return;
    Facts& facts = facts_[id];
    facts.partitions = Gcd(facts.partitions, partitions);
    facts.reach = std::max(facts.reach, reach);
  }

  void Add(StageOutput& output) {
    const OpId id = output.op;
    const int64_t elements = draft_.LoopSize(output);
    const Facts downstream = output.is_kept ? facts_[id] : Facts();
    output.ends_small = downstream.partitions == 0 && elements <= kTuning.one_block_elements;
    const int64_t reach = std::max(downstream.reach, elements);

    // Stages of one size will share what they compute in step, except that each halo has a box of its own.
    const bool is_alone = draft_.residency == Residency::kHalos && output.is_kept;
    const auto stage = static_cast<uint32_t>(is_alone ? ~id.index() : elements % kSizesModulus);
    const Demand own{.stage = stage, .evaluations = static_cast<float>(elements)};
    if (output.kind == StageOutput::Kind::kElements) {
      demands_.Add(id, own);
      if (!output.ends_small) PassOn(id, Gcd(downstream.partitions, elements), reach);
    } else {
      for (const Link& each : output.Links(body_)) {
        const bool is_looped = body_[each.operand].size == elements;
        demands_.Add(each.operand, is_looped ? own : Demand{stage, Origin::Other(), 1});
        if (!output.ends_small)
          Constrain(each.operand, Gcd(downstream.partitions, PartitionsOfOperand(body_, output, each)), reach);
      }
    }
    draft_.output_of[id] = static_cast<int>(draft_.outputs.size());
    draft_.outputs.push_back(output);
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

int64_t PartitionsOfOperand(const Body& body, const StageOutput& output, const Link& link) {
  const Op& op = body[output.op];
  if (output.kind == StageOutput::Kind::kElements || output.kind == StageOutput::Kind::kScan) return link.partitions;
  if (output.kind == StageOutput::Kind::kReduce) return op.permutes_results ? 1 : link.partitions;
  if (link.operand != output.looped) return 1;
  const bool has_rows = output.kind == StageOutput::Kind::kSpread && !op.reduction->is_row;
  return body[output.looped].size / (has_rows ? op.reduction->minor : 1);
}

Verdict FindStageOutputs(Draft& draft) { return StageOutputFinder(draft).Run(); }

}  // namespace hlofuse::native
