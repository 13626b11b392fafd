// `hlofuse analyze`: where a step's time and memory go, and what looks wrong, costliest first.
#include <optional>
#include <utility>

#include "cli/files.h"
#include "cli/report/report.h"
#include "cli/study/what_if.h"

namespace hlofuse::cli {

absl::Status RunAnalyze(const Options& options) {
  absl::StatusOr<Study> study = LoadStudy(options);
  if (!study.ok()) return study.status();
  if (absl::Status status = ApplyConstraints(*study, options); !status.ok()) return status;
  if (absl::Status status = AddAlternatives(*study, options); !status.ok()) return status;
  std::optional<Profile> profile;
  if (!options.profile.empty()) {
    absl::StatusOr<Profile> loaded = LoadProfile(options.profile, *study);
    if (!loaded.ok()) return loaded.status();
    profile = *std::move(loaded);
  }
  Report report(*study, std::move(profile));
  if (absl::Status status = report.Select(options); !status.ok()) return status;
  return WriteFile(options.output, options.format == Format::kJson   ? AsJson(report)
                                   : options.format == Format::kHtml ? AsHtml(report, options)
                                   : options.format == Format::kDot  ? AsDot(report)
                                                                     : AsText(report, options));
}

}  // namespace hlofuse::cli
