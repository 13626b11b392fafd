#include "cli/report/json.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <ranges>
#include <utility>

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxOpNames = 8;  // They are long, and a kernel can have hundreds.

Json OrNull(std::optional<double> value) { return value ? Json(*value) : Json(); }

void FillPlace(const Report& report, InstructionRef instruction, Json& row) {
  const Sources sources = report.SourcesAt(instruction);
  row["name"] = report[instruction].name();
  row["computation"] = report.study.module[instruction.computation].name;
  row["sources"] = LinesAsJson(sources);
  Json& op_names = row["op_names"] = Json::array();
  for (const std::string_view each : sources.op_names | std::views::take(kMaxOpNames)) op_names.push_back(each);
}

void FillLaunch(const Report& report, const Launch& launch, Json& row) {
  FillPlace(report, launch.instruction, row);
  row["kind"] = launch.work != nullptr ? Name(launch.work->kind) : "fusible";
  row["runs"] = launch.runs;
  row["time_us"] = OrNull(launch.time_us);
  row["measured_us"] = OrNull(launch.measured_us);
  row["roofline_us"] = launch.roofline_us > 0 ? Json(launch.roofline_us) : Json();
  row["far_below_roofline"] = launch.measured_us ? Json(launch.is_far_below_roofline) : Json();
}

void FillCall(const Report& report, const Launch& launch, Json& row) {
  FillLaunch(report, launch, row);
  const Work& work = *launch.work;
  row["callee"] = CalleeOrOpcode(report[launch.instruction]);
  row["bytes"] = work.bytes();
  row["flops"] = work.flops;
  row["exposed_us"] = work.is_priced() ? Json(launch.call->exposed_us) : Json();
  row["group_size"] = work.group_size > 0 ? Json(work.group_size) : Json();
  row["unpriced"] = work.is_priced() ? Json() : Json(work.unpriced);
}

void FillBuffer(const Report& report, const LiveBuffer& buffer, Json& row) {
  FillPlace(report, buffer.writer, row);
  row["shape"] = WithoutLayout(*buffer.shape);
  row["bytes"] = buffer.shape->padded_byte_size;
  row["role"] = Name(buffer.role);
}

void FillKernel(const Report& report, const Launch& launch, Json& row) {
  FillLaunch(report, launch, row);
  const Kernel& kernel = *launch.kernel;
  row["emitter"] = Name(kernel.emitter);
  row["bytes"] = kernel.cost.bytes();
  row["flops"] = kernel.cost.flops;
  row["modelled"] = kernel.plan.has_value();
  row["bound"] = Name(BoundOf(kernel, report.device()));
  const auto heaviest = report.audit.heaviest_ops.find(kernel.instruction);
  row["heaviest_op"] = heaviest == report.audit.heaviest_ops.end() ? Json() : Json(report[heaviest->second].name());
  row["blocks"] = kernel.plan ? Json(kernel.plan->block_count()) : Json();
  row["threads_per_block"] = kernel.plan ? Json(kernel.plan->threads_per_block) : Json();
  row["registers_per_thread"] = kernel.registers_per_thread > 0 ? Json(kernel.registers_per_thread) : Json();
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

Json SharesAsJson(const std::vector<Share>& shares) {
  Json rows = Json::array();
  for (const Share& each : shares) {
    Json& row = rows.emplace_back(ToJson(each.totals));
    row.erase("fusible_us");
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
          {"step_us", totals.step_us},
          {"fusible_us", totals.fusible_us},
          {"library_calls", totals.library_calls}};
}

Json StepAsJson(const Study& study) {
  Json out = ToJson(study.totals());
  for (const StepPart each : AllStepParts()) out["step_parts_us"][std::string(Name(each))] = study.step.part_us(each);
  out["unpriced_calls"] =
      std::ranges::count_if(study.step.calls, [](const LibraryCall& each) { return !each.work.is_priced(); });
  out["unknown_loops"] = study.step.unknown_loops;
  return out;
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
              {"totals", StepAsJson(study)},
              {"emitters", SharesAsJson(report.by_emitter)},
              {"groups", SharesAsJson(report.groups.shown)}};
  out["totals"]["peak_memory_bytes"] = report.memory.peak_bytes;
  const std::optional<bool> fits = report.FitsInMemory();
  out["totals"]["fits_in_memory"] = fits ? Json(*fits) : Json();
  out["totals"]["floor_bytes"] = report.floor_bytes;
  out["totals"]["step_floor_bytes"] = study.step.floor_bytes;
  out["totals"]["measured_us"] = report.profile ? Json(report.MeasuredUs()) : Json();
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

std::string DumpWithRows(const Json& summary, const Report& report, const RowExtender& extend) {
  std::string out = Dump(summary);
  out.resize(out.rfind("\n}"));
  const auto extended = [&](auto fill, auto instruction) {
    return [&, fill, instruction](const auto& each, Json& row) {
      fill(report, each, row);
      if (extend) extend(each.*instruction, row);
    };
  };
  AppendRows("kernels", report.kernels, extended(FillKernel, &Launch::instruction), out);
  AppendRows("library_calls", report.calls, extended(FillCall, &Launch::instruction), out);
  AppendRows("peak_buffers", report.buffers, extended(FillBuffer, &LiveBuffer::writer), out);
  AppendRows("boundaries", report.boundaries, std::bind_front(FillBoundary, std::cref(report)), out);
  out += "\n}\n";
  return out;
}

std::string AsJson(const Report& report) { return DumpWithRows(SummaryAsJson(report), report); }

}  // namespace hlofuse::cli
