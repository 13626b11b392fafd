// The parts of JSON reports that several commands share.
#pragma once

#include <functional>
#include <string>

#include "nlohmann/json.hpp"

#include "cli/report/report.h"

namespace hlofuse::cli {

nlohmann::json ToJson(const Totals& totals);
// The study's totals, with the parts of its step.
nlohmann::json StepAsJson(const Study& study);
nlohmann::json LinesAsJson(const Sources& sources);
// All of the report but its long lists.
nlohmann::json SummaryAsJson(const Report& report);

// Bytes that are not UTF-8 become U+FFFD, and all that is not ASCII is escaped, so that it cannot drive a terminal.
std::string Dump(const nlohmann::json& value, int indent = 2);

// Adds to the row of a kernel, a library call or a buffer, given its instruction.
using RowExtender = std::function<void(InstructionRef, nlohmann::json&)>;

// The summary, and in it the report's kernels, library calls, peak buffers and boundaries.
std::string DumpWithRows(const nlohmann::json& summary, const Report& report, const RowExtender& extend = nullptr);

}  // namespace hlofuse::cli
