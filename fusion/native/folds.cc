#include "hlofuse/fusion/native/folds.h"

#include <algorithm>

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/tuning.h"

namespace hlofuse::native {
namespace {

void PlanRows(const Draft& draft, int64_t results, Fold& fold) {
  const int64_t warp = draft.device.warp_size;
  const int64_t vectors = PowerOfTwoAbove(fold.shape.minor / fold.vector_width);
  // Fewer threads to a row need fewer shuffles, as long as they still read whole cache lines.
  const int64_t least = std::max(kTuning.least_row_threads, warp / fold.vector_width);
  fold.lanes = std::min(vectors, std::max(least, draft.threads / PowerOfTwoAbove(results)));
  fold.results_per_pass = draft.threads / fold.lanes;
  fold.exchange_slots = fold.lanes > warp ? draft.threads / warp : 0;
}

void PlanColumns(const Draft& draft, int64_t results, Fold& fold) {
  const int64_t warp = draft.device.warp_size;
  // Short rows are taken one at a time, so that a warp reads several adjacent ones.
  const int64_t columns =
      results % fold.shape.minor == 0 && fold.shape.minor / fold.vector_width < warp ? fold.shape.minor : results;
  const int64_t most_lanes =
      std::max(warp, draft.threads / PowerOfTwoBelow(fold.shape.middle / kTuning.least_rows_per_fold));
  fold.lanes = std::min(PowerOfTwoAbove(columns / fold.vector_width), most_lanes);
  fold.results_per_pass = std::min(columns, fold.lanes * fold.vector_width);
  const int64_t groups = draft.threads / std::max(warp, fold.lanes);
  fold.exchange_slots = groups > 1 ? groups * fold.lanes * fold.vector_width : 0;
}

}  // namespace

int64_t ExchangeBytes(const Body& body, const Fold& fold, std::span<const OpId> reduces) {
  int64_t bytes = 0;
  for (const OpId reduce : reduces) {
    for (const OpId leaf : body.Leaves(reduce))
      bytes += SharedArrayBytes(fold.exchange_slots, SlotBits(AccumulatorType(body, leaf)));
  }
  return bytes;
}

Fold PlanFold(const Draft& draft, const ReductionDimensions& shape, int64_t results, int64_t widest_vector,
              std::span<const OpId> reduces) {
  Fold fold{.shape = shape, .vector_width = Gcd(widest_vector, shape.minor)};
  if (shape.is_row) {
    PlanRows(draft, results, fold);
    return fold;
  }
  for (fold.vector_width = Gcd(fold.vector_width, results);; fold.vector_width /= 2) {
    PlanColumns(draft, results, fold);
    if (fold.vector_width == 1 || ExchangeBytes(draft.body, fold, reduces) <= kTuning.most_exchange_bytes) return fold;
  }
}

Fold PlanScan(const Draft& draft, const ReductionDimensions& shape, int64_t elements, int64_t widest_vector) {
  Fold fold{.shape = shape, .vector_width = Gcd(widest_vector, shape.minor)};
  PlanRows(draft, elements / shape.minor, fold);
  return fold;
}

int64_t TurnsOf(const Draft& draft, const Fold& fold) {
  return fold.shape.is_row ? CeilDiv(fold.shape.minor, fold.lanes * fold.vector_width)
                           : CeilDiv(fold.shape.middle, draft.threads / fold.lanes);
}

void PlanSpread(const Draft& draft, const Part& part, Spread& spread) {
  const Buffer& accumulator = draft.buffers[spread.accumulator];
  const int64_t widest_vector = std::max(1, static_cast<int>(8 * kVectorBytes) / accumulator.slot_bits);
  const auto fold_of = [&](int64_t rows) {
    const ReductionDimensions shape =
        spread.width == 1 ? ReductionDimensions{true, 1, 1, rows} : ReductionDimensions{false, 1, rows, spread.width};
    return PlanFold(draft, shape, spread.width, widest_vector, {&accumulator.owner, 1});
  };
  spread.fold = fold_of(Volume(accumulator.box) / spread.width);
  const int64_t largest_group = std::max(kTuning.least_rows_per_fold, kTuning.one_block_elements / spread.width);
  for (int64_t rows = part.block_count / (draft.body[accumulator.owner].size / spread.width); rows > 1;) {
    const int64_t groups = CeilDiv(rows, largest_group);
    const int64_t group_size = CeilDiv(rows, groups);
    spread.levels.push_back({.fold = fold_of(group_size), .rows = rows, .group_size = group_size});
    // The last group may be short, and so its end may fall inside a vector.
    if (spread.width == 1 && rows % group_size != 0)
      spread.levels.back().fold = PlanFold(draft, {true, 1, 1, group_size}, 1, 1, {&accumulator.owner, 1});
    rows = CeilDiv(rows, group_size);
  }
}

}  // namespace hlofuse::native
