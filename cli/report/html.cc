// The report as one page: page.html, with its style and script, around the JSON form.
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"

#include "cli/report/json.h"
#include "cli/report/page.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {

std::string AsHtml(const Report& report, const Options&) {
  nlohmann::json data = SummaryAsJson(report);
  data["title"] = DescribeModule(report.study);
  data["memory"] = report.DescribeMemory();
  data["device"] = {{"name", report.device().name},
                    {"bandwidth_bytes_per_s", report.device().bandwidth_bytes_per_s},
                    {"peak_flops_per_s", PeakFlopsPerSecond(report.device())}};
  nlohmann::json remedies = nlohmann::json::object();  // By bound and by reason.
  for (const Launch* each : report.kernels.shown) {
    const Bound bound = BoundOf(*each->kernel, report.device());
    remedies[std::string(Name(bound))] = Remedy(bound, report.emitters());
  }
  for (const Boundary* each : report.boundaries.shown)
    remedies[std::string(Code(each->verdict.reason))] = Remedy(each->verdict.reason, report.emitters());
  data["remedies"] = std::move(remedies);
  // Only a `<` can end the script element that holds the data.
  const std::string text = absl::StrReplaceAll(DumpWithRows(data, report,
                                                            [&](InstructionRef each, nlohmann::json& row) {
                                                              row["hlo"] = PrintExcerpt(report.study.module, each);
                                                            }),
                                               {{"<", "\\u003c"}});
  return absl::StrReplaceAll(ToAbsl(kReportPage), {{"{{data}}", text}});
}

}  // namespace hlofuse::cli
