#include "hlofuse/fusion/step/step.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "hlofuse/fusion/explain/dataflow.h"
#include "hlofuse/fusion/step/tuning.h"
#include "hlofuse/hlo/call_graph.h"
#include "hlofuse/hlo/config_text.h"

namespace hlofuse {
namespace {

bool EndsAsyncOp(const Instruction& instruction) { return Name(instruction.opcode()).ends_with("-done"); }

bool RunsAlongside(const Instruction& instruction) {
  return Name(instruction.opcode()).ends_with("-start") && ConfigValue(instruction, "is_sync") != "true";
}

// Follows each computation's order with two clocks: one for kernels, and one for the link, which takes one collective
// at a time.
class StreamClocks {
 public:
  explicit StreamClocks(const Module& module) : module_(module), durations_(module.computation_id_count()) {}

  void AddLaunch(InstructionRef launch, double us) { launches_[launch] = us; }
  void AddCollective(LibraryCall& call) { collectives_[call.instruction] = &call; }

  // Sets each collective's exposed time. Callees must come first.
  void Follow(ComputationId id) {
    const Computation& computation = module_[id];
    std::map<InstructionId, Transfer> transfers;
    double now = 0;
    double link_free = 0;
    for (const InstructionId at : computation.ids()) {
      const Instruction& each = computation[at];
      if (EndsAsyncOp(each) || each.opcode() == Opcode::kAsyncUpdate) {
        const auto started = transfers.find(each.operand(0));
        if (started == transfers.end()) continue;
        transfers[at] = started->second;
        if (EndsAsyncOp(each)) Await(started->second, now);
      } else if (LibraryCall* call = CollectiveAt({id, at})) {
        link_free = std::max(link_free, now) + call->work.time_us;
        if (RunsAlongside(each)) {
          transfers[at] = {call, link_free};
        } else {
          Await({call, link_free}, now);
        }
      } else if (const auto launch = launches_.find({id, at}); launch != launches_.end()) {
        now += launch->second;
      } else {
        const auto trips = static_cast<double>(KnownTripCount(each).value_or(1));
        each.ForEachCallee([&](ComputationId callee) { now += trips * durations_[callee]; });
      }
    }
    durations_[id] = now;
  }

 private:
  struct Transfer {
    LibraryCall* call = nullptr;
    double end_us = 0;
  };

  static void Await(const Transfer& transfer, double& now) {
    transfer.call->exposed_us = std::max(0.0, transfer.end_us - now);
    now += transfer.call->exposed_us;
  }

  // The instruction's own, or the one that it starts.
  LibraryCall* CollectiveAt(InstructionRef ref) const {
    const Instruction& instruction = module_[ref];
    if (instruction.opcode() == Opcode::kAsyncStart && instruction.fused_computation())
      ref = {instruction.fused_computation(), module_[instruction.fused_computation()].root};
    const auto found = collectives_.find(ref);
    return found == collectives_.end() ? nullptr : found->second;
  }

  const Module& module_;
  IdVector<ComputationId, double> durations_;
  std::map<InstructionRef, double> launches_;
  std::map<InstructionRef, LibraryCall*> collectives_;
};

// Of the entry's arguments and results, those that fusible kernels touch and no library call reads.
double BytesOnlyKernelsTouch(const Module& module, const KernelList& list, const StepEstimate& step) {
  const Computation& entry = module[module.entry()];
  const Dataflow flow(entry);
  std::set<InstructionId> counted;  // With a library call.
  const auto count_operands = [&](InstructionRef call) {
    if (call.computation != module.entry()) return;
    for (const InstructionId each : module[call].operands()) counted.insert(flow.ValueOf(each));
  };
  for (const LibraryCall& each : step.calls) count_operands(each.instruction);
  double bytes = 0;
  for (const auto& [kernel, unused] : step.custom_kernels) count_operands(kernel);
  for (const Kernel& kernel : list.kernels) {
    if (kernel.instruction.computation != module.entry() || step.custom_kernels.contains(kernel.instruction)) continue;
    // A slice reads less than the whole, and an update in place writes less.
    double read = 0;
    for (const InstructionId each : module[kernel.instruction].operands()) {
      const InstructionId value = flow.ValueOf(each);
      if (entry[flow.WriterOf(each)].opcode() == Opcode::kParameter && counted.insert(value).second)
        read += static_cast<double>(entry[value].shape().padded_byte_size);
    }
    bytes += std::min(read, kernel.cost.bytes_read);
    if (flow.Escapes(kernel.instruction.instruction)) bytes += kernel.cost.bytes_written;
  }
  return bytes;
}

}  // namespace

std::string_view Name(StepPart part) {
  constexpr std::string_view kNames[] = {"matmuls", "fusible", "collectives", "other", "launches"};
  return kNames[static_cast<size_t>(part)];
}

StepPart PartOf(CallKind kind) {
  if (kind == CallKind::kCollective) return StepPart::kCollectives;
  return kind == CallKind::kSort || kind == CallKind::kOther ? StepPart::kOtherCalls : StepPart::kMatmuls;
}

double StepEstimate::time_us() const { return std::reduce(parts_us.begin(), parts_us.end()); }

StepEstimate PriceStep(const Module& module, const Device& device, const KernelList& list) {
  StepEstimate step;
  const std::vector<Launcher> launchers = FindLaunchers(module);
  IdVector<ComputationId, double> runs(module.computation_id_count());
  for (const Launcher& launcher : launchers) {
    runs[launcher.computation] = launcher.runs;
    for (const Instruction& each : module[launcher.computation].instructions) {
      step.unknown_loops += each.opcode() == Opcode::kWhile && !KnownTripCount(each) ? 1 : 0;
      step.conditionals += each.opcode() == Opcode::kConditional ? 1 : 0;
    }
  }
  StreamClocks clocks(module);
  const auto add = [&](StepPart part, InstructionRef launch, double time_us, double launch_us) {
    step.parts_us[static_cast<size_t>(part)] += runs[launch.computation] * (time_us - launch_us);
    step.parts_us[static_cast<size_t>(StepPart::kLaunches)] +=
        runs[launch.computation] * (launch_us + step_tuning::kGapUs);
    clocks.AddLaunch(launch, time_us + step_tuning::kGapUs);
  };
  for (const Kernel& each : list.kernels) {
    const InstructionView kernel(module, each.instruction);
    const std::optional<Work> work =
        kernel.is_fusion() && !each.plan ? PriceCustomFusion(kernel, device) : std::nullopt;
    const bool is_custom = work && work->kind != CallKind::kOther;
    if (is_custom) {
      step.custom_kernels[each.instruction] = *work;
      step.floor_bytes += each.runs * work->bytes();
    }
    add(is_custom ? PartOf(work->kind) : StepPart::kFusible, each.instruction, each.cost.time_us(),
        1e-6 * static_cast<double>(std::min(each.cost.launch_ps, each.cost.time_ps)));
  }
  step.calls.reserve(list.library_calls.size());  // The clocks point into it.
  for (const InstructionRef each : list.library_calls) {
    const Work work = PriceLibraryCall({module, each}, device);
    LibraryCall& call = step.calls.emplace_back(LibraryCall{each, runs[each.computation], work, work.time_us});
    step.floor_bytes += call.runs * work.bytes();
    if (work.kind == CallKind::kCollective) {
      clocks.AddCollective(call);
    } else if (work.time_us > 0) {
      add(PartOf(work.kind), each, work.time_us, work.launch_us);
    }
  }
  for (const Launcher& each : launchers | std::views::reverse) clocks.Follow(each.computation);
  for (const LibraryCall& each : step.calls) {
    if (each.work.kind == CallKind::kCollective)
      step.parts_us[static_cast<size_t>(StepPart::kCollectives)] += each.runs * each.exposed_us;
  }
  step.floor_bytes += BytesOnlyKernelsTouch(module, list, step);
  return step;
}

}  // namespace hlofuse
