// The parts of JSON reports that several commands share.
#pragma once

#include <string>

#include "nlohmann/json.hpp"

#include "cli/report/report.h"

namespace hlofuse::cli {

nlohmann::json ToJson(const Totals& totals);
nlohmann::json LinesAsJson(const Sources& sources);
nlohmann::json ToJson(const Report& report);

// Bytes that are not UTF-8 become U+FFFD, and all that is not ASCII is escaped, so that it cannot drive a terminal.
std::string Dump(const nlohmann::json& value, int indent = 2);

}  // namespace hlofuse::cli
