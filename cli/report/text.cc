// The report for a terminal: a summary, and then the top of each ranking.
#include <algorithm>
#include <ranges>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "cli/report/report.h"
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
    WriteBoundaries();
    WriteWarnings();
    WriteWhatIsHidden();
    return std::move(out_);
  }

 private:
  void Line(std::string_view label, std::string_view text) { out_ += LabelledLine(palette_, label, text); }

  void Footnote(std::string_view text) { out_ += "  " + Paragraph(text, 2); }

  void WriteSummary() {
    const Totals& totals = report_.totals;
    Line("Module", DescribeModule(report_.study));
    for (const std::string& each : report_.study.notes) Line("", each);
    Line("Device", report_.device().name);
    Line("Kernels", Concat(totals.kernels, ", launched ", Counted(totals.launches, "time", "times"), ", moving ",
                           HumanBytes(totals.bytes), " in an estimated ", Tenths(totals.time_us), " us"));
    if (totals.time_us > 0) WriteTimeAndFloor();
    Line("Others", Concat(totals.library_calls, " library calls and collectives, which have no estimate"));
    Line("Memory", report_.DescribeMemory());
    for (const Alternative& each : report_.study.alternatives) {
      Line(&each == report_.study.alternatives.data() ? "What if" : "",
           Concat(each.label, ": ", Counted(each.totals.launches, "launch", "launches"), ", ",
                  HumanBytes(each.totals.bytes), ", an estimated ", Tenths(each.totals.time_us), " us (",
                  Change(totals.time_us, each.totals.time_us), ")"));
    }
  }

  void WriteTimeAndFloor() {
    const Totals& totals = report_.totals;
    const auto percent = [&](double us) { return Concat(Whole(100 * us / totals.time_us), "%"); };
    std::string shares;
    for (const Share& each : report_.by_emitter)
      shares += Concat(shares.empty() ? "" : ", ", each.name, " ", percent(each.totals.time_us));
    Line("Time", Concat(shares, "; ", percent(totals.launching_us), " of it is launching"));
    if (report_.floor_bytes == 0) return;
    // Library calls and updates in place can leave the kernels less to move.
    const double ratio = totals.bytes / report_.floor_bytes;
    Line("Floor", Concat("each input read and each output written once is ", HumanBytes(report_.floor_bytes),
                         "; the kernels move ", ratio < 0.95 ? "less" : Concat(Tenths(ratio), " times that")));
  }

  void WriteFolder() {
    const std::vector<FolderEntry>& entries = report_.study.folder;
    if (entries.size() < 2) return;
    const size_t top = options_.top.value_or(kModulesOnAScreen);
    Table table(2, {"est. us", "launches", "module", ""});
    for (const FolderEntry& each : entries | std::views::take(top == 0 ? entries.size() : top)) {
      table.Add({each.totals ? Tenths(each.totals->time_us) : "-", each.totals ? Whole(each.totals->launches) : "-",
                 each.name, each.taken ? "(taken)" : each.error});
    }
    out_ += table.Render(palette_);
    hidden_modules_ = top == 0 ? 0 : entries.size() - std::min(top, entries.size());
  }

  void WriteGroups() {
    if (report_.groups.shown.empty()) return;
    Table table(4, {"est. us", "bytes", "launches", "kernels", "group"});
    for (const auto& [name, totals] : report_.groups.shown)
      table.Add(
          {Tenths(totals.time_us), HumanBytes(totals.bytes), Whole(totals.launches), Concat(totals.kernels), name});
    out_ += table.Render(palette_);
  }

  void WriteKernels() {
    if (report_.kernels.shown.empty()) {
      if (report_.totals.kernels > 0) out_ += "\nNo kernel passes the filters.\n";
      return;
    }
    Table table(4, {"est. us", "bytes", "runs", "grid", "bound", "emitter", "kernel", "source"});
    for (const Kernel* each : report_.kernels.shown) {
      table.Add({Tenths(TotalUs(*each)), HumanBytes(each->runs * each->cost.bytes()), Whole(each->runs),
                 each->plan ? Concat(each->plan->block_count(), "x", each->plan->threads_per_block) : "-",
                 std::string(Name(BoundOf(*each, report_.device()))), std::string(Name(each->emitter)),
                 Concat(report_[each->instruction].name(), each->plan ? "" : " *"),
                 Abridge(report_.SourcesAt(each->instruction))});
    }
    out_ += table.Render(palette_);
    if (std::ranges::any_of(report_.kernels.shown, [](const Kernel* each) { return !each->plan; }))
      out_ += "  * Outside the cost model: priced as one pass over its operands and results.\n";
    WriteBound(*report_.kernels.shown.front());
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
