#include "cli/report/json.h"

#include <functional>
#include <optional>
#include <ranges>
#include <utility>

#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxOpNames = 8;  // They are long, and a kernel can have hundreds.

void FillKernel(const Report& report, const Kernel& kernel, Json& row) {
  const Sources sources = report.SourcesAt(kernel.instruction);
  row["name"] = report[kernel.instruction].name();
  row["computation"] = report.study.module[kernel.instruction.computation].name;
  row["emitter"] = Name(kernel.emitter);
  row["runs"] = kernel.runs;
  row["bytes"] = kernel.cost.bytes();
  row["flops"] = kernel.cost.flops;
  row["time_us"] = kernel.cost.time_us();
  row["modelled"] = kernel.plan.has_value();
  row["bound"] = Name(BoundOf(kernel, report.device()));
  const auto heaviest = report.audit.heaviest_ops.find(kernel.instruction);
  row["heaviest_op"] = heaviest == report.audit.heaviest_ops.end() ? Json() : Json(report[heaviest->second].name());
  row["blocks"] = kernel.plan ? Json(kernel.plan->block_count()) : Json();
  row["threads_per_block"] = kernel.plan ? Json(kernel.plan->threads_per_block) : Json();
  row["registers_per_thread"] = kernel.registers_per_thread > 0 ? Json(kernel.registers_per_thread) : Json();
  row["sources"] = LinesAsJson(sources);
  Json& op_names = row["op_names"] = Json::array();
  for (const std::string_view each : sources.op_names | std::views::take(kMaxOpNames)) op_names.push_back(each);
}

void FillBoundary(const Report& report, const Boundary& boundary, Json& row) {
  row["producer"] = report[boundary.producer].name();
  row["consumer"] = report[boundary.consumer].name();
  row["computation"] = report.study.module[boundary.producer.computation].name;
  row["reason"] = Code(boundary.verdict.reason);
  row["message"] = boundary.verdict.Message();
  row["runs"] = boundary.runs;
  row["bytes"] = boundary.bytes;
  row["time_us"] = boundary.time_us();
}

Json WarningAsJson(const Report& report, const Warning& warning) {
  return {{"kind", Code(warning.kind)},
          {"kernel", report[warning.kernel].name()},
          {"computation", report.study.module[warning.kernel.computation].name},
          {"message", warning.message}};
}

// A row on each line. One object serves for all, since a tree of them takes longer to build than the plan did.
template <typename Row, typename Filler>
void AppendRows(std::string_view key, const Ranking<const Row*>& ranking, Filler fill, std::string& out) {
  out += Concat(",\n  \"", key, "\": [");
  Json row;
  for (const Row* each : ranking.shown) {
    fill(*each, row);
    out += each == ranking.shown.front() ? "\n    " : ",\n    ";
    out += Dump(row, -1);
    out.pop_back();
  }
  out += "\n  ]";
}

// Of kernels alone, so without the count of library calls.
Json SharesAsJson(const std::vector<Share>& shares) {
  Json rows = Json::array();
  for (const Share& each : shares) {
    Json& row = rows.emplace_back(ToJson(each.totals));
    row.erase("library_calls");
    row["name"] = each.name;
  }
  return rows;
}

}  // namespace

Json ToJson(const Totals& totals) {
  return {{"kernels", totals.kernels},
          {"launches", totals.launches},
          {"bytes", totals.bytes},
          {"time_us", totals.time_us},
          {"library_calls", totals.library_calls}};
}

Json LinesAsJson(const Sources& sources) {
  Json lines = Json::array();
  for (const SourceLocation& each : sources.lines) lines.push_back(FullLine(each));
  return lines;
}

Json SummaryAsJson(const Report& report) {
  const Study& study = report.study;
  Json out = {{"module", study.module.header().name},
              {"stage", Name(study.stage)},
              {"planned", study.planned},
              {"target", report.emitters() == Emitters::kNative ? "native" : "xla"},
              {"device", report.device().id},
              {"notes", study.notes},
              {"totals", ToJson(report.totals)},
              {"emitters", SharesAsJson(report.by_emitter)},
              {"groups", SharesAsJson(report.groups.shown)}};
  out["totals"]["peak_memory_bytes"] = report.peak_memory_bytes;
  const std::optional<bool> fits = report.FitsInMemory();
  out["totals"]["fits_in_memory"] = fits ? Json(*fits) : Json();
  out["totals"]["floor_bytes"] = report.floor_bytes;
  for (const char* key : {"alternatives", "modules", "warnings"}) out[key] = Json::array();
  for (const Alternative& each : study.alternatives)
    out["alternatives"].emplace_back(ToJson(each.totals))["label"] = each.label;
  for (const FolderEntry& each : study.folder) {
    Json& row = out["modules"].emplace_back(each.totals ? ToJson(*each.totals) : Json{{"error", each.error}});
    row.update({{"name", each.name}, {"file", each.file}, {"taken", each.taken}});
  }
  for (const Warning* each : report.warnings.shown) out["warnings"].push_back(WarningAsJson(report, *each));
  return out;
}

std::string Dump(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

std::string DumpWithRows(const Json& summary, const Report& report, KernelDetail detail) {
  std::string out = Dump(summary);
  out.resize(out.rfind("\n}"));
  const auto fill_kernel = [&](const Kernel& kernel, Json& row) {
    FillKernel(report, kernel, row);
    if (detail == KernelDetail::kWithHlo) row["hlo"] = PrintExcerpt(report.study.module, kernel.instruction);
  };
  AppendRows("kernels", report.kernels, fill_kernel, out);
  AppendRows("boundaries", report.boundaries, std::bind_front(FillBoundary, std::cref(report)), out);
  out += "\n}\n";
  return out;
}

std::string AsJson(const Report& report) { return DumpWithRows(SummaryAsJson(report), report, KernelDetail::kFigures); }

}  // namespace hlofuse::cli
