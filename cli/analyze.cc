// `hlofuse analyze`: the kernels, the boundaries between them and the warnings, costliest first.
#include "cli/files.h"
#include "cli/report/report.h"
#include "cli/study/what_if.h"

namespace hlofuse::cli {

absl::Status RunAnalyze(const Options& options) {
  absl::StatusOr<Study> study = LoadStudy(options);
  if (!study.ok()) return study.status();
  if (absl::Status status = ApplyConstraints(*study, options); !status.ok()) return status;
  if (absl::Status status = AddAlternatives(*study, options); !status.ok()) return status;
  Report report(*study);
  if (absl::Status status = report.Select(options); !status.ok()) return status;
  return WriteFile(options.output, options.format == Format::kJson   ? AsJson(report)
                                   : options.format == Format::kHtml ? AsHtml(report)
                                   : options.format == Format::kDot  ? AsDot(report)
                                                                     : AsText(report, options));
}

}  // namespace hlofuse::cli
