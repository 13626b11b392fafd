// Lays out the threads of a block over a reduction, and the blocks of a part over a spread one.
#pragma once

#include "hlofuse/fusion/native/draft.h"

namespace hlofuse::native {

// For a block that has `results` adjacent results, starting at a multiple of that.
Fold PlanFold(const Draft& draft, const ReductionDimensions& shape, int64_t results, int64_t widest_vector,
              std::span<const OpId> reduces);

// For a block that has `elements` adjacent ones, in whole rows.
Fold PlanScan(const Draft& draft, const ReductionDimensions& shape, int64_t elements, int64_t widest_vector);

// The vectors that each thread folds into one result.
int64_t TurnsOf(const Draft& draft, const Fold& fold);

// The part's tiles and blocks must be settled.
void PlanSpread(const Draft& draft, const Part& part, Spread& spread);

// The shared memory that a fold's warps exchange their results through.
int64_t ExchangeBytes(const Body& body, const Fold& fold, std::span<const OpId> reduces);

}  // namespace hlofuse::native
