// The report as a Graphviz graph: a box for each kernel, an oval for each library call, and an arrow for each boundary.
#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

#include "cli/report/report.h"
#include "cli/report/table.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kMaxLabelLineBytes = 200;

// Graphviz expands `\N` and `&lt;` even inside quotes.
std::string DotLabel(const std::vector<std::string>& lines) {
  std::string label;
  for (const std::string& each : lines) {
    if (each.empty()) continue;
    label += Concat(label.empty() ? "" : "\\n", absl::StrReplaceAll(Printable(each.substr(0, kMaxLabelLineBytes)),
                                                                    {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}}));
  }
  return Concat("label=\"", label, "\"");
}

std::string DotId(InstructionRef launch) {
  return Concat("n", launch.computation.index(), "_", launch.instruction.index());
}

// The costlier a kernel, the redder.
std::string KernelNode(const Report& report, const Kernel& kernel, double most_us) {
  constexpr double kDeepestSaturation = 0.6;
  return Concat(DotLabel({std::string(report[kernel.instruction].name()),
                          Concat(Name(kernel.emitter), ", est. ", Tenths(TotalUs(kernel)), " us"),
                          Abridge(report.SourcesAt(kernel.instruction))}),
                absl::StrFormat(", style=filled, fillcolor=\"0.03 %.2f 1\"",
                                most_us > 0 ? kDeepestSaturation * TotalUs(kernel) / most_us : 0));
}

}  // namespace

std::string AsDot(const Report& report) {
  std::map<InstructionRef, const Kernel*> kernels;
  double most_us = 0;
  for (const Kernel& each : report.study.list.kernels) {
    kernels[each.instruction] = &each;
    most_us = std::max(most_us, TotalUs(each));
  }
  std::map<ComputationId, std::set<InstructionRef>> drawn;
  for (const Launch* each : report.kernels.shown) drawn[each->instruction.computation].insert(each->instruction);
  for (const Boundary* each : report.boundaries.shown)
    drawn[each->producer.computation].insert({each->producer, each->consumer});

  std::string out = Concat("digraph kernels {\n  ", DotLabel({DescribeModule(report.study), report.device().name}),
                           ";\n  labelloc=t;\n  node [shape=box];\n");
  for (const auto& [computation, launches] : drawn) {
    out += Concat("  subgraph cluster_", computation.index(), " {\n    ",
                  DotLabel({std::string(report.study.module[computation].name)}), ";\n");
    for (const InstructionRef each : launches) {
      const auto kernel = kernels.find(each);
      out += Concat("    ", DotId(each), " [",
                    kernel != kernels.end()
                        ? KernelNode(report, *kernel->second, most_us)
                        : DotLabel({std::string(report[each].name()), std::string(CalleeOrOpcode(report[each]))}) +
                              ", shape=oval",
                    "];\n");
    }
    out += "  }\n";
  }
  for (const Boundary* each : report.boundaries.shown) {
    out += Concat("  ", DotId(each->producer), " -> ", DotId(each->consumer), " [",
                  DotLabel({HumanBytes(each->runs * each->bytes), std::string(Code(each->verdict.reason))}), "];\n");
  }
  return out + "}\n";
}

}  // namespace hlofuse::cli
