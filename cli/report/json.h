// The parts of JSON reports that several commands share.
#pragma once

#include <cstdint>
#include <string>

#include "nlohmann/json.hpp"

#include "cli/report/report.h"

namespace hlofuse::cli {

nlohmann::json ToJson(const Totals& totals);
nlohmann::json LinesAsJson(const Sources& sources);
// All of the report but its kernels and boundaries.
nlohmann::json SummaryAsJson(const Report& report);

// Bytes that are not UTF-8 become U+FFFD, and all that is not ASCII is escaped, so that it cannot drive a terminal.
std::string Dump(const nlohmann::json& value, int indent = 2);

enum class KernelDetail : uint8_t { kFigures, kWithHlo };

// The summary, and in it the report's kernels and boundaries.
std::string DumpWithRows(const nlohmann::json& summary, const Report& report, KernelDetail detail);

}  // namespace hlofuse::cli
