#include "cli/report/json.h"

#include <optional>
#include <ranges>
#include <utility>

namespace hlofuse::cli {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxOpNames = 8;  // They are long, and a kernel can have hundreds.

Json KernelAsJson(const Report& report, const Kernel& kernel) {
  const Sources sources = report.SourcesAt(kernel.instruction);
  Json row;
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
  row["sources"] = LinesAsJson(sources);
  Json& op_names = row["op_names"] = Json::array();
  for (const std::string_view each : sources.op_names | std::views::take(kMaxOpNames)) op_names.push_back(each);
  return row;
}

Json BoundaryAsJson(const Report& report, const Boundary& boundary) {
  Json row;
  row["producer"] = report[boundary.producer].name();
  row["consumer"] = report[boundary.consumer].name();
  row["computation"] = report.study.module[boundary.producer.computation].name;
  row["reason"] = Code(boundary.verdict.reason);
  row["message"] = boundary.verdict.Message();
  row["runs"] = boundary.runs;
  row["bytes"] = boundary.bytes;
  row["time_us"] = boundary.time_us();
  return row;
}

Json WarningAsJson(const Report& report, const Warning& warning) {
  return {{"kind", Code(warning.kind)},
          {"kernel", report[warning.kernel].name()},
          {"computation", report.study.module[warning.kernel.computation].name},
          {"message", warning.message}};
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

Json ToJson(const Report& report) {
  const Study& study = report.study;
  Json out = {{"module", study.module.header().name},
              {"stage", Name(study.stage)},
              {"planned", study.planned},
              {"device", report.device().id},
              {"notes", study.notes},
              {"totals", ToJson(report.totals)},
              {"emitters", SharesAsJson(report.by_emitter)},
              {"groups", SharesAsJson(report.groups.shown)}};
  out["totals"]["peak_memory_bytes"] = report.peak_memory_bytes;
  const std::optional<bool> fits = report.FitsInMemory();
  out["totals"]["fits_in_memory"] = fits ? Json(*fits) : Json();
  out["totals"]["floor_bytes"] = report.floor_bytes;
  for (const char* key : {"alternatives", "modules", "kernels", "boundaries", "warnings"}) out[key] = Json::array();
  for (const Alternative& each : study.alternatives)
    out["alternatives"].emplace_back(ToJson(each.totals))["label"] = each.label;
  for (const FolderEntry& each : study.folder) {
    Json& row = out["modules"].emplace_back(each.totals ? ToJson(*each.totals) : Json{{"error", each.error}});
    row.update({{"name", each.name}, {"file", each.file}, {"taken", each.taken}});
  }
  for (const Kernel* each : report.kernels.shown) out["kernels"].push_back(KernelAsJson(report, *each));
  for (const Boundary* each : report.boundaries.shown) out["boundaries"].push_back(BoundaryAsJson(report, *each));
  for (const Warning* each : report.warnings.shown) out["warnings"].push_back(WarningAsJson(report, *each));
  return out;
}

std::string Dump(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

std::string AsJson(const Report& report) { return Dump(ToJson(report)); }

}  // namespace hlofuse::cli
