// What the fuzzers run. Each takes any bytes, and fails only where the library broke a promise about them.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace hlofuse {

// Every reader of text. An error has a line, and a module prints as text that reads back the same.
absl::Status FuzzParsers(const std::string& text);

// The readers of a manifest and of an array. What they accept reads back, and stays inside its buffers when it is run.
absl::Status FuzzLaunchFiles(const std::string& text);

// Parse, verify, prepare, plan, apply and verify again, with the passes, the predicates and the audit on the way.
absl::Status FuzzPlanning(const std::string& text);

}  // namespace hlofuse
