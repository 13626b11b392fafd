// Finds the boundaries, and gathers the warnings, a computation at a time.
#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "hlofuse/fusion/explain.h"
#include "hlofuse/fusion/explain/dataflow.h"
#include "hlofuse/fusion/explain/judge.h"
#include "hlofuse/fusion/explain/loops.h"
#include "hlofuse/fusion/explain/warnings.h"
#include "hlofuse/fusion/native/price.h"
#include "hlofuse/hlo/distinct.h"

namespace hlofuse {
namespace {

bool IsCostlier(const Boundary& a, const Boundary& b) {
  const auto key = [](const Boundary& each) {
    return std::tuple(-each.runs * static_cast<double>(each.time_ps), each.producer, each.consumer);
  };
  return key(a) < key(b);
}

class BoundaryFinder {
 public:
  BoundaryFinder(const Module& module, const Launcher& launcher, const Judge& judge, const Device& device)
      : computation_(module[launcher.computation]),
        launcher_(launcher),
        flow_(judge.flow()),
        judge_(judge),
        device_(device) {}

  void AppendTo(std::vector<Boundary>& boundaries) {
    for (const InstructionId consumer : computation_.ids()) {
      if (!IsLaunch(computation_[consumer])) continue;
      CollectReads(consumer);
      for (std::span<const Read> rest = reads_; !rest.empty();) {
        const std::span<const Read> reads = std::ranges::equal_range(rest, rest.front().first, {}, &Read::first);
        boundaries.push_back(Measure(reads, consumer));
        rest = rest.subspan(reads.size());
      }
    }
  }

 private:
  using Read = std::pair<InstructionId, InstructionId>;  // A producer, and one of its values.

  void CollectReads(InstructionId consumer) {
    reads_.clear();
    for (const InstructionId operand : computation_[consumer].operands()) {
      const InstructionId producer = flow_.WriterOf(operand);
      if (judge_.KernelAt(producer) != nullptr ||
          (judge_.KernelAt(consumer) != nullptr && IsLaunch(computation_[producer]))) {
        reads_.emplace_back(producer, flow_.ValueOf(operand));
      }
    }
    SortDistinct(reads_);
  }

  Boundary Measure(std::span<const Read> reads, InstructionId consumer) const {
    const InstructionId producer = reads.front().first;
    double read = 0;
    double written = 0;
    for (const auto& [unused, value] : reads) {
      const auto bytes = static_cast<double>(computation_[value].shape().padded_byte_size);
      read += bytes;
      written += flow_.HasOneReader(value) ? bytes : 0;
    }
    // A slice reads less than the whole, and an update in place writes less.
    const Kernel* writer = judge_.KernelAt(producer);
    const Kernel* reader = judge_.KernelAt(consumer);
    if (writer != nullptr) written = std::min(written, writer->cost.bytes_written);
    if (reader != nullptr) read = std::min(read, reader->cost.bytes_read);
    const int64_t launch_ps = writer != nullptr && reader != nullptr ? reader->cost.launch_ps : 0;
    return {.producer = {launcher_.computation, producer},
            .consumer = {launcher_.computation, consumer},
            .runs = launcher_.runs,
            .bytes = std::max(read, written),
            .time_ps =
                static_cast<int64_t>(1000 * native::StreamingPrice(read + written, device_).throughput_ns) + launch_ps,
            .verdict = {}};
  }

  const Computation& computation_;
  const Launcher& launcher_;
  const Dataflow& flow_;
  const Judge& judge_;
  const Device& device_;
  std::vector<Read> reads_;
};

InstructionRef HeaviestOp(GroupGraph& groups, const Summary& summary) {
  const Graph& graph = groups.graph();
  std::vector<NodeId> members;
  groups.CollectMembers(summary, members);
  std::map<Opcode, double> flops;
  for (const NodeId each : members) flops[graph[each].opcode] += graph[each].flops;
  const auto weight = [&](NodeId each) { return std::tuple(flops[graph[each].opcode], graph[each].flops, each); };
  return graph[std::ranges::max(members, {}, weight)].ref;
}

}  // namespace

Audit AuditKernels(const Module& module, const Target& target, const KernelList& list,
                   std::span<const NamedPair> forbidden) {
  Audit audit;
  Judge judge(module, target, forbidden);
  std::vector<KernelWarning> warnings;
  std::span<const Kernel> rest = list.kernels;
  for (const Launcher& launcher : FindLaunchers(module)) {
    const auto is_elsewhere = [&](const Kernel& each) { return each.instruction.computation != launcher.computation; };
    const std::span<const Kernel> kernels(rest.begin(), std::ranges::find_if(rest, is_elsewhere));
    rest = rest.subspan(kernels.size());
    if (kernels.empty()) continue;
    judge.Start(launcher, kernels);
    const size_t first = audit.boundaries.size();
    BoundaryFinder(module, launcher, judge, target.device()).AppendTo(audit.boundaries);
    // The moves' searches share an allowance, which the costliest should have first.
    const std::span<Boundary> found = std::span(audit.boundaries).subspan(first);
    std::ranges::sort(found, IsCostlier);
    for (Boundary& each : found) each.verdict = judge.WhyApart(each.producer.instruction, each.consumer.instruction);
    FindWarnings(kernels, judge, warnings);
    for (const Kernel& each : kernels) {
      const Summary* summary = judge.SummaryAt(each.instruction.instruction);
      if (summary != nullptr && BoundOf(each, target.device()) == Bound::kCompute)
        audit.heaviest_ops[each.instruction] = HeaviestOp(judge.groups(), *summary);
    }
  }
  FindLoopsOfLaunches(module, target, list, warnings);
  std::ranges::sort(audit.boundaries, IsCostlier);
  std::ranges::sort(warnings, {}, [](const KernelWarning& each) {
    return std::tuple(each.kind > WarningKind::kRecomputedEquality, -each.kernel->runs * each.kernel->cost.time_us(),
                      each.kernel->instruction, each.kind);
  });
  for (KernelWarning& each : warnings)
    audit.warnings.push_back({each.kind, each.kernel->instruction, std::move(each.message)});
  return audit;
}

}  // namespace hlofuse
