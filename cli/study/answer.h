// Picks the pair of kernels that a question about two selections is really about, and explains it.
#pragma once

#include <cstddef>

#include "cli/study/lookup.h"
#include "cli/study/study.h"
#include "hlofuse/fusion/explain.h"

namespace hlofuse::cli {

struct WhyAnswer {
  Place a;
  Place b;
  Explanation explanation;             // Allows if the two share a kernel.
  const Boundary* boundary = nullptr;  // In the audit, if they are neighbours.
  size_t shared_kernels = 0;           // Those that hold something of each. Lines can share some and still be cut.

  bool fused() const { return static_cast<bool>(explanation.verdict); }
};

WhyAnswer AnswerWhy(const Study& study, const Audit& audit, const Selection& a, const Selection& b);

}  // namespace hlofuse::cli
