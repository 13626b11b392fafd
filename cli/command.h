// What the commands share: how one is declared, and the options that several take.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/fusion/plan.h"
#include "hlofuse/fusion/prepare.h"
#include "hlofuse/hlo/module.h"

namespace hlofuse::cli {

enum class Format : uint8_t { kText, kJson, kHtml, kDot };
enum class Grouping : uint8_t { kFunction, kLine, kBound };

// Each is an instruction, a kernel or FILE:LINE.
using QueryPair = std::pair<std::string, std::string>;

// Every command's options. main.cc says which command takes which.
struct Options {
  std::string input;
  std::string output = "-";
  std::string device = std::string(kDefaultDeviceId);
  std::vector<std::string> device_figures;
  bool one_device = false;  // For `devices`, in place of the catalogue.
  std::string shape;
  std::optional<std::string> bitcast;
  bool keep_calls = false;
  bool strip_debug_info = false;
  Emitters emitters = Emitters::kXla;
  std::optional<Stage> stage;
  PlanOptions planning;
  Format format = Format::kText;
  std::vector<std::string> passes;
  std::string stats;
  std::string pairs;

  // For `analyze`, `why` and `diff`.
  bool device_given = false;  // If not, a dump folder's own is taken.
  std::string module;
  std::string profile;
  std::optional<size_t> top;  // 0 for all.
  std::string filter;
  std::string reason;
  std::string around;
  size_t radius = 1;
  std::optional<Grouping> grouping;
  std::vector<QueryPair> forced;
  std::vector<QueryPair> forbidden;
  std::vector<std::string> compared;
  QueryPair asked;
  std::string new_input;
  std::optional<double> fail_above;
};

absl::Status RunDevices(const Options& options);
absl::Status RunShape(const Options& options);
absl::Status RunOpt(const Options& options);
absl::Status RunFuse(const Options& options);
absl::Status RunPredicates(const Options& options);
absl::Status RunAnalyze(const Options& options);
absl::Status RunWhy(const Options& options);
absl::Status RunDiff(const Options& options);

std::vector<std::string> PassNames();

}  // namespace hlofuse::cli
