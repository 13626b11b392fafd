// The sentences at the top of a report, which the text and the page share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/report/report.h"

namespace hlofuse::cli {

struct SummaryLine {
  std::string_view label;  // Empty where it goes on from the line before.
  std::string text;
};

std::vector<SummaryLine> Summarize(const Report& report);

// `matmuls`, `fusible work`
std::string_view Describe(StepPart part);

// Which calls have no estimate; empty if all have one.
std::string DescribeUnpriced(const Study& study);

// What could be changed to free a buffer of this role; empty if there is no general answer.
std::string_view Remedy(BufferRole role);

}  // namespace hlofuse::cli
