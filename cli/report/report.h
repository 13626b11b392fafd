// What `analyze` has to say, sorted and filtered, and the four ways to write it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "cli/report/sources.h"
#include "cli/study/study.h"
#include "cli/terminal.h"
#include "hlofuse/fusion/explain.h"

namespace hlofuse::cli {

// Rows that pass the filters, costliest first.
template <typename Row>
struct Ranking {
  std::vector<Row> shown;
  size_t hidden = 0;  // By --top.
};

struct Share {
  std::string name;
  Totals totals;
};

// Not copyable, since its rankings point into its audit.
class Report {
 public:
  // The study must outlive it.
  explicit Report(const Study& subject);
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;

  // Fills in the rankings.
  absl::Status Select(const Options& options);

  const Instruction& operator[](InstructionRef ref) const { return study.module[ref]; }
  Sources SourcesAt(InstructionRef launch) const { return SourcesOf({study.module, launch}, source_map_); }
  // `concatenate at model.py:12`, or nothing unless arithmetic bounds the kernel.
  std::string DescribeHeaviestOp(const Kernel& kernel) const;
  // Whether the peak fits the device's memory, if that is known.
  std::optional<bool> FitsInMemory() const;
  std::string DescribeMemory() const;
  const Device& device() const { return study.target.device(); }
  Emitters emitters() const { return study.target.emitters(); }

  const Study& study;
  const Audit audit;
  const Totals totals;
  const double peak_memory_bytes;
  const double floor_bytes;  // Each argument read once, and each result written once.
  const std::vector<Share> by_emitter;

  Ranking<const Kernel*> kernels;
  Ranking<const Boundary*> boundaries;
  Ranking<const Warning*> warnings;
  Ranking<Share> groups;  // Under --by.

 private:
  bool Matches(const Kernel& kernel, const std::string& text) const;
  std::string GroupOf(const Kernel& kernel, Grouping grouping) const;

  mutable SourceMap source_map_;
};

std::string AsText(const Report& report, const Options& options);
std::string AsJson(const Report& report);
std::string AsHtml(const Report& report);
std::string AsDot(const Report& report);

}  // namespace hlofuse::cli
