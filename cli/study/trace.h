// Reads what ran on the GPUs from a trace that JAX's profiler wrote.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace hlofuse::cli {

struct TraceEvent {
  std::pair<int64_t, int64_t> stream;  // A process and a thread.
  double start_us = 0;
  double duration_us = 0;
  std::string kernel;
  std::string op;
  std::string module;
  std::string program;  // Tells two modules of one name apart. It may be empty.
};

struct Trace {
  std::string file;
  std::vector<TraceEvent> events;  // By stream, and then by time. Never empty.
};

// From a `.trace.json.gz`, its JSON, or the latest such file under a folder.
absl::StatusOr<Trace> ReadTrace(const std::string& path);

}  // namespace hlofuse::cli
