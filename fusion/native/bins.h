// Decides whether a scatter's updates meet so often that each block or thread should add up its own first.
#pragma once

#include <vector>

#include "hlofuse/fusion/native/draft.h"

namespace hlofuse::native {

// Whether a thread combines those of its updates that follow each other to one place, as sorted ones mostly do.
bool AddsUpRuns(const Body& body, OpId scatter);

// For all of the part's scatters, or for none.
std::vector<Bins> PlanBins(const Draft& draft, const PartDraft& part);

}  // namespace hlofuse::native
