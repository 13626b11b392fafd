#include "cli/kernels/xla.h"

#include "nlohmann/json.hpp"

#include "cli/files.h"
#include "cli/input.h"
#include "hlofuse/emitters/xla_module.h"
#include "hlofuse/hlo/printer.h"

namespace hlofuse::cli {
namespace {

using Json = nlohmann::ordered_json;

Json ToJson(const scheduled::KernelTotals& totals) {
  return {{"kernels", totals.kernels},
          {"launches", totals.launches},
          {"time_us", totals.time_us},
          {"temporary_bytes", totals.temporary_bytes}};
}

std::string Report(const emit::XlaModule& emitted, const Device& device) {
  const scheduled::Replanned& replanned = emitted.replanned;
  Json kernels = Json::array();
  for (const scheduled::Call& call : replanned.calls) {
    kernels.push_back({{"name", call.name},
                       {"symbol", emitted.kernels[emitted.kernel_of_call[kernels.size()]].symbol},
                       {"emitter", Name(call.launch.plan.emitter())},
                       {"computation", replanned.module[call.computation].name},
                       {"runs", call.runs},
                       {"bytes", call.launch.cost.bytes()},
                       {"time_us", call.launch.cost.time_us()},
                       {"replaces", call.replaced}});
  }
  Json kept = Json::array();
  for (const scheduled::KeptKernels& each : replanned.kept) {
    kept.push_back({{"computation", each.computation},
                    {"instructions", each.names},
                    {"reason", Code(each.reason)},
                    {"message", Message(each.reason)}});
  }
  Json loops = Json::array();
  for (const scheduled::KeptLoop& each : replanned.kept_loops)
    loops.push_back({{"instruction", each.name}, {"reason", Code(each.reason)}, {"message", each.message}});
  const Json report = {{"module", replanned.module.header().name},
                       {"device", device.id},
                       {"changed", !replanned.calls.empty()},
                       {"before", ToJson(replanned.before)},
                       {"after", ToJson(replanned.after)},
                       {"kernels", kernels},
                       {"kept", kept},
                       {"kept_loops", loops}};
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

absl::Status WriteXlaModule(const Options& options, const EmitOptions& emitting, const std::string& report) {
  const absl::StatusOr<Input> input = LoadInput(options);
  if (!input.ok()) return input.status();
  const absl::StatusOr<emit::XlaModule> emitted = emit::EmitXlaModule(input->module, input->target.device(), emitting);
  if (!emitted.ok()) return emitted.status();
  PendingFiles files;
  absl::Status status = files.Write(options.output, [&](Sink sink) {
    Print(emitted->replanned.module, sink);
    return absl::OkStatus();
  });
  if (status.ok() && !report.empty()) status = files.Write(report, Report(*emitted, input->target.device()));
  return status.ok() ? files.Commit() : status;
}

}  // namespace hlofuse::cli
