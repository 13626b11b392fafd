// The report for a terminal: a summary, and then the top of each ranking.
#include <algorithm>
#include <ranges>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "cli/report/report.h"
#include "cli/report/summary.h"
#include "cli/report/table.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kModulesOnAScreen = 5;
constexpr const char* kConcatenateRemedy =
    "Each element is copied, and warps diverge where a part is not a multiple of 32 long. Update only what changes, "
    "in place.";

class TextWriter {
 public:
  TextWriter(const Report& report, const Options& options)
      : report_(report), options_(options), palette_(options.output) {}

  std::string Write() {
    WriteSummary();
    WriteFolder();
    WriteGroups();
    WriteKernels();
    WriteCalls();
    WriteBoundaries();
    WriteBuffers();
    WriteSlowLaunches();
    WriteWarnings();
    WriteWhatIsHidden();
    return std::move(out_);
  }

 private:
  void Line(std::string_view label, std::string_view text) { out_ += LabelledLine(palette_, label, text); }

  void Footnote(std::string_view text) { out_ += "  " + Paragraph(text, 2); }

  void WriteSummary() {
    Line("Module", DescribeModule(report_.study));
    for (const std::string& each : report_.study.notes) Line("", each);
    Line("Device", report_.device().name);
    for (const auto& [label, text] : Summarize(report_)) Line(label, text);
  }

  void WriteFolder() {
    const std::vector<FolderEntry>& entries = report_.study.folder;
    if (entries.size() < 2) return;
    const size_t top = options_.top.value_or(kModulesOnAScreen);
    Table table(2, {"est. us", "launches", "module", ""});
    for (const FolderEntry& each : entries | std::views::take(top == 0 ? entries.size() : top)) {
      table.Add({each.totals ? Tenths(each.totals->step_us) : "-", each.totals ? Whole(each.totals->launches) : "-",
                 each.name, each.taken ? "(taken)" : each.error});
    }
    out_ += table.Render(palette_);
    hidden_modules_ = top == 0 ? 0 : entries.size() - std::min(top, entries.size());
  }

  void WriteGroups() {
    if (report_.groups.shown.empty()) return;
    Table table(6, {"est. us", "in kernels", "bytes", "launches", "kernels", "calls", "group"});
    for (const auto& [name, totals] : report_.groups.shown)
      table.Add({Tenths(totals.step_us), Tenths(totals.time_us), HumanBytes(totals.bytes), Whole(totals.launches),
                 Concat(totals.kernels), Concat(totals.library_calls), name});
    out_ += table.Render(palette_);
  }

  void WriteKernels() {
    if (report_.kernels.shown.empty()) {
      if (report_.totals.kernels > 0) out_ += "\nNo kernel passes the filters.\n";
      return;
    }
    Table table(5, {"measured us", "est. us", "bytes", "runs", "grid", "bound", "emitter", "kernel", "source"});
    for (const Launch* launch : report_.kernels.shown) {
      const Kernel& each = *launch->kernel;
      table.Add({Measured(*launch), Tenths(TotalUs(each)), HumanBytes(each.runs * each.cost.bytes()), Whole(each.runs),
                 each.plan ? Concat(each.plan->block_count(), "x", each.plan->threads_per_block) : "-",
                 std::string(Name(BoundOf(each, report_.device()))), std::string(Name(each.emitter)),
                 Concat(report_[each.instruction].name(), IsRough(launch) ? " *" : ""),
                 Abridge(report_.SourcesAt(each.instruction))});
    }
    out_ += table.Render(palette_);
    if (std::ranges::any_of(report_.kernels.shown, IsRough))
      out_ += "  * Outside the cost model: priced as one pass over its operands and results.\n";
    if (const Launch& first = *report_.kernels.shown.front(); first.work == nullptr) WriteBound(*first.kernel);
  }

  static bool IsRough(const Launch* each) {
    return !each->kernel->plan && (each->work == nullptr || !each->work->is_priced());
  }

  std::string Measured(const Launch& launch) const {
    return launch.measured_us ? Tenths(launch.total_measured_us()) : report_.profile ? "-" : "";
  }

  void WriteCalls() {
    if (report_.calls.shown.empty()) return;
    Table table(5, {"measured us", "est. us", "bytes", "runs", "TFLOP/s", "kind", "library call", "source"});
    for (const Launch* each : report_.calls.shown) {
      const double us = each->measured_us.value_or(each->work->time_us);
      table.Add({Measured(*each), each->time_us ? Tenths(each->total_us()) : "-",
                 HumanBytes(each->runs * each->work->bytes()), Whole(each->runs),
                 each->work->flops > 0 && us > 0 ? Tenths(1e-6 * each->work->flops / us) : "",
                 std::string(each->work->group_size > 0 ? CalleeOrOpcode(report_[each->instruction])
                                                        : Name(each->work->kind)),
                 std::string(report_[each->instruction].name()), Abridge(report_.SourcesAt(each->instruction))});
    }
    out_ += table.Render(palette_);
  }

  void WriteBuffers() {
    if (report_.buffers.shown.empty()) return;
    Table table(1, {"bytes", "role", "shape", "live at the peak", "source"});
    for (const LiveBuffer* each : report_.buffers.shown) {
      table.Add({HumanBytes(static_cast<double>(each->shape->padded_byte_size)), std::string(Name(each->role)),
                 WithoutLayout(*each->shape), std::string(report_[each->writer].name()),
                 Abridge(report_.SourcesAt(each->writer))});
    }
    out_ += table.Render(palette_);
    const BufferRole role = report_.buffers.shown.front()->role;
    if (role == BufferRole::kLoopHistory || (report_.FitsInMemory() == false && !Remedy(role).empty()))
      Footnote(Concat(Name(role), ": ", Remedy(role)));
  }

  void WriteSlowLaunches() {
    if (report_.slow.shown.empty()) return;
    Table table(3, {"measured us", "roofline us", "reaches", "far below the roofline", "source"});
    for (const Launch* each : report_.slow.shown) {
      table.Add({Measured(*each), Tenths(each->runs * each->roofline_us),
                 Concat(Whole(100 * each->runs * each->roofline_us / each->total_measured_us()), "%"),
                 std::string(report_[each->instruction].name()), Abridge(report_.SourcesAt(each->instruction))});
    }
    out_ += table.Render(palette_);
  }

  bool IsBoundByConcatenate(const Kernel& kernel) const {
    const auto heaviest = report_.audit.heaviest_ops.find(kernel.instruction);
    return heaviest != report_.audit.heaviest_ops.end() && report_[heaviest->second].opcode() == Opcode::kConcatenate;
  }

  void WriteBound(const Kernel& kernel) {
    const Bound bound = BoundOf(kernel, report_.device());
    const std::string heaviest = report_.DescribeHeaviestOp(kernel);
    Footnote(Concat("The first is bound by ", Name(bound), heaviest.empty() ? "" : ", above all ", heaviest, ". ",
                    IsBoundByConcatenate(kernel) ? kConcatenateRemedy : Remedy(bound, report_.emitters())));
  }

  void WriteBoundaries() {
    if (report_.boundaries.shown.empty()) {
      if (!options_.reason.empty()) out_ += "\nNo boundary passes the filters.\n";
      return;
    }
    Table table(2, {"est. us saved", "bytes", "reason", "boundary", "source"});
    std::vector<std::string> legend;
    std::set<Reason> explained;
    for (const Boundary* each : report_.boundaries.shown) {
      const std::string from = ShortLine(report_.SourcesAt(each->producer));
      const std::string to = ShortLine(report_.SourcesAt(each->consumer));
      const std::string_view code = Code(each->verdict.reason);
      table.Add({Tenths(each->runs * each->time_us()), HumanBytes(each->runs * each->bytes), std::string(code),
                 Concat(report_[each->producer].name(), " -> ", report_[each->consumer].name()),
                 from == to ? from : Concat(from.empty() ? "?" : from, " -> ", to.empty() ? "?" : to)});
      if (explained.insert(each->verdict.reason).second) legend.push_back(Concat(code, ": ", each->verdict.Message()));
    }
    legend.front() += Concat(". ", Remedy(report_.boundaries.shown.front()->verdict.reason, report_.emitters()));
    out_ += table.Render(palette_);
    for (const std::string& each : legend) Footnote(each);
  }

  void WriteWarnings() {
    if (!report_.warnings.shown.empty()) out_ += "\n";
    for (const Warning* each : report_.warnings.shown) {
      const std::string line = ShortLine(report_.SourcesAt(each->kernel));
      const std::string label = Concat("warning: ", Code(each->kind), ":");
      const std::string kernel = Concat(report_[each->kernel].name(), line.empty() ? "" : Concat(" (", line, ")"));
      out_ += Concat(palette_.Alarming(label), " ", Paragraph(Concat(kernel, " ", each->message), label.size() + 1));
    }
  }

  void WriteWhatIsHidden() {
    std::string hidden;
    for (const auto& [count, one, several] : {std::tuple(hidden_modules_, "module", "modules"),
                                              {report_.groups.hidden, "group", "groups"},
                                              {report_.kernels.hidden, "kernel", "kernels"},
                                              {report_.calls.hidden, "call", "calls"},
                                              {report_.buffers.hidden, "buffer", "buffers"},
                                              {report_.slow.hidden, "slow launch", "slow launches"},
                                              {report_.boundaries.hidden, "boundary", "boundaries"},
                                              {report_.warnings.hidden, "warning", "warnings"}}) {
      if (count > 0) hidden += Concat(hidden.empty() ? "" : ", ", count, " more ", count == 1 ? one : several);
    }
    if (!hidden.empty() || !report_.boundaries.shown.empty()) out_ += "\n";
    if (!hidden.empty()) out_ += Concat("--top 0 shows ", hidden, ".\n");
    if (!report_.boundaries.shown.empty())
      out_ += "`hlofuse why FILE A B` explains a boundary, and says what could be changed.\n";
  }

  const Report& report_;
  const Options& options_;
  Palette palette_;
  std::string out_;
  size_t hidden_modules_ = 0;
};

}  // namespace

std::string AsText(const Report& report, const Options& options) { return TextWriter(report, options).Write(); }

}  // namespace hlofuse::cli
