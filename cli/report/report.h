// What `analyze` has to say, sorted and filtered, and the four ways to write it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

#include "cli/report/launch.h"
#include "cli/report/sources.h"
#include "cli/study/study.h"
#include "cli/terminal.h"
#include "hlofuse/fusion/explain.h"
#include "hlofuse/fusion/step/memory_profile.h"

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
  Report(const Study& subject, std::optional<Profile> measured);
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;

  // Fills in the rankings.
  absl::Status Select(const Options& options);

  const Instruction& operator[](InstructionRef ref) const { return study.module[ref]; }
  Sources SourcesAt(InstructionRef launch) const { return SourcesOf({study.module, launch}, source_map_); }
  // The user's frames at it, the outermost first.
  std::vector<SourceLocation> StackAt(InstructionRef launch) const;
  // `concatenate at model.py:12`
  std::string DescribeOp(InstructionRef op) const;
  // Likewise, or nothing unless arithmetic bounds the kernel.
  std::string DescribeHeaviestOp(const Kernel& kernel) const;
  // Whether the peak fits the device's memory, if that is known.
  std::optional<bool> FitsInMemory() const;
  std::string DescribeMemory() const;
  // Over all runs of all that the profile has a time for.
  double MeasuredUs() const;
  const Device& device() const { return study.target.device(); }
  Emitters emitters() const { return study.target.emitters(); }

  const Study& study;
  const std::optional<Profile> profile;
  const std::vector<Launch> launches;
  const Audit audit;
  const Totals totals;
  const MemoryProfile memory;
  const double floor_bytes;  // Each argument read once, and each result written once.
  const std::vector<Share> by_emitter;

  Ranking<const Launch*> kernels;
  Ranking<const Launch*> calls;
  Ranking<const Launch*> slow;  // Those of either that run far below the roofline.
  Ranking<const LiveBuffer*> buffers;
  Ranking<const Boundary*> boundaries;
  Ranking<const Warning*> warnings;
  Ranking<Share> groups;  // Under --by.

 private:
  bool Matches(const Launch& launch, const std::string& text) const;
  bool ComesFrom(InstructionRef instruction, const std::string& text) const;
  void SelectLaunches(const Options& options, absl::FunctionRef<bool(InstructionRef)> passes);
  std::string GroupOf(const Launch& launch, Grouping grouping) const;

  mutable SourceMap source_map_;
};

std::string AsText(const Report& report, const Options& options);
std::string AsJson(const Report& report);
std::string AsHtml(const Report& report, const Options& options);
std::string AsDot(const Report& report);

}  // namespace hlofuse::cli
