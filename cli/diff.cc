// `hlofuse diff`: what a change did to the step and its kernels, and a gate on their estimated time.
#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cli/files.h"
#include "cli/report/json.h"
#include "cli/report/summary.h"
#include "cli/report/table.h"
#include "cli/study/kernel_pairing.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kChangesOnAScreen = 20;
// The model sums in an order that follows the instructions', so equal kernels can differ by this fraction.
constexpr double kRoundingNoise = 1e-6;

struct KernelChange {
  std::string_view kind;
  Counterparts kernels;
  Totals before;
  Totals after;
  size_t position;  // As it was found. This breaks ties.

  double growth_us() const { return after.time_us - before.time_us; }
};

std::string_view KindOf(const KernelChange& change) {
  const size_t before = change.before.kernels;
  const size_t after = change.after.kernels;
  if (before == 0) return "appeared";
  if (after == 0) return "vanished";
  if (before > 1 || after > 1) return before == 1 ? "split" : after == 1 ? "merged" : "regrouped";
  if (std::abs(change.growth_us()) > kRoundingNoise * change.before.time_us)
    return change.growth_us() > 0 ? "grew" : "shrank";
  return change.kernels.same_ops ? "" : "changed";
}

class Comparison {
 public:
  Comparison(const Study& before, const Study& after)
      : before_(before),
        after_(after),
        old_totals_(before.totals()),
        new_totals_(after.totals()),
        old_sources_(before.module),
        new_sources_(after.module) {
    for (Counterparts& each : PairKernels(before, after)) {
      KernelChange change{"", std::move(each), {}, {}, changes_.size()};
      for (auto [kernels, totals] :
           {std::pair(&change.kernels.before, &change.before), {&change.kernels.after, &change.after}}) {
        SortCostliestFirst(*kernels);
        for (const Kernel* kernel : *kernels) totals->Add(*kernel);
      }
      change.kind = KindOf(change);
      if (change.kind.empty()) {
        ++unchanged_;
      } else {
        changes_.push_back(std::move(change));
      }
    }
    std::ranges::sort(changes_, {},
                      [](const KernelChange& each) { return std::pair(-std::abs(each.growth_us()), each.position); });
  }

  std::string AsText(const Palette& palette, size_t top) {
    std::string out;
    const auto line = [&](std::string_view label, std::string_view text) { out += LabelledLine(palette, label, text); };
    for (const auto& [label, study] : {std::pair("Old", &before_), {"New", &after_}}) {
      line(label, Concat(DescribeModule(*study), " on ", study->target.device().name));
      for (const std::string& each : study->notes) line("", each);
      if (const std::string unpriced = DescribeUnpriced(*study); !unpriced.empty()) line("", unpriced);
    }
    const auto compare = [&](double Totals::* figure, auto format, std::string_view unit) {
      return Concat(format(old_totals_.*figure), " -> ", format(new_totals_.*figure), unit, " (",
                    Change(old_totals_.*figure, new_totals_.*figure), ")");
    };
    line("Step", Concat("an estimated ", compare(&Totals::step_us, Tenths, " us")));
    for (const StepPart part : AllStepParts()) {
      const double from = before_.step.part_us(part);
      const double to = after_.step.part_us(part);
      if (std::abs(to - from) > kRoundingNoise * from)
        line("", Concat(Describe(part), " ", Tenths(from), " -> ", Tenths(to), " us (", Change(from, to), ")"));
    }
    line("Time", Concat("an estimated ", compare(&Totals::time_us, Tenths, " us"), " in kernels"));
    line("Launches", compare(&Totals::launches, Whole, ""));
    line("Bytes", compare(&Totals::bytes, HumanBytes, ""));
    line("Others",
         Concat(old_totals_.library_calls, " -> ", new_totals_.library_calls, " library calls and collectives"));
    line("Kernels", Concat(old_totals_.kernels, " -> ", new_totals_.kernels, ", of which ", unchanged_,
                           unchanged_ == 1 ? " is unchanged" : " are unchanged"));
    if (changes_.empty()) return out;

    Table table(3, {"est. us", "old", "new", "change", "old kernels", "new kernels", "source"});
    for (const KernelChange& each : Top(top)) {
      table.Add({Concat(each.growth_us() < 0 ? "" : "+", Tenths(each.growth_us())), Tenths(each.before.time_us),
                 Tenths(each.after.time_us), std::string(each.kind), FirstName(before_, each.kernels.before),
                 FirstName(after_, each.kernels.after), Abridge(SourcesOfChange(each))});
    }
    out += table.Render(palette);
    if (const size_t hidden = changes_.size() - Top(top).size(); hidden > 0)
      out += Concat("\n--top 0 shows ", hidden, hidden == 1 ? " more change.\n" : " more changes.\n");
    return out;
  }

  std::string AsJson(size_t top) {
    nlohmann::json changes = nlohmann::json::array();
    for (const KernelChange& each : Top(top)) {
      changes.push_back({{"kind", each.kind},
                         {"old", SideAsJson(before_, each.kernels.before, each.before)},
                         {"new", SideAsJson(after_, each.kernels.after, each.after)},
                         {"sources", LinesAsJson(SourcesOfChange(each))}});
    }
    return Dump({{"old", ModuleAsJson(before_)},
                 {"new", ModuleAsJson(after_)},
                 {"unchanged", unchanged_},
                 {"changes", std::move(changes)}});
  }

  // Large matmuls must not hide a loss in fusion; but to move work out of them may be a gain.
  absl::Status Gate(double percent) const {
    const auto check = [&](double Totals::* figure, std::string_view what) {
      const double from = old_totals_.*figure;
      const double to = new_totals_.*figure;
      if (to <= from * (1 + percent / 100 + kRoundingNoise)) return absl::OkStatus();
      return absl::FailedPreconditionError(Concat("the estimated time of ", what, " went from ", Tenths(from), " to ",
                                                  Tenths(to), " us (", Change(from, to), "), and the limit is ",
                                                  percent, "%"));
    };
    absl::Status status = check(&Totals::step_us, "the step");
    if (new_totals_.step_us >= old_totals_.step_us * (1 - kRoundingNoise))
      status.Update(check(&Totals::fusible_us, "the fusible work"));
    return status;
  }

 private:
  std::span<const KernelChange> Top(size_t top) const {
    return std::span(changes_).first(top == 0 ? changes_.size() : std::min(top, changes_.size()));
  }

  static std::string FirstName(const Study& study, const std::vector<const Kernel*>& kernels) {
    if (kernels.empty()) return "-";
    return Concat(study.module[kernels.front()->instruction].name(),
                  kernels.size() > 1 ? Concat(" +", kernels.size() - 1) : "");
  }

  // Those of its costliest new kernel, or of the old one if it vanished.
  Sources SourcesOfChange(const KernelChange& change) {
    return change.kernels.after.empty()
               ? SourcesOf({before_.module, change.kernels.before.front()->instruction}, old_sources_)
               : SourcesOf({after_.module, change.kernels.after.front()->instruction}, new_sources_);
  }

  static nlohmann::json SideAsJson(const Study& study, const std::vector<const Kernel*>& kernels,
                                   const Totals& totals) {
    nlohmann::json names = nlohmann::json::array();
    for (const Kernel* each : kernels) names.push_back(study.module[each->instruction].name());
    return {{"kernels", std::move(names)},
            {"launches", totals.launches},
            {"bytes", totals.bytes},
            {"time_us", totals.time_us}};
  }

  static nlohmann::json ModuleAsJson(const Study& study) {
    return {{"module", study.module.header().name},
            {"stage", Name(study.stage)},
            {"device", study.target.device().id},
            {"notes", study.notes},
            {"totals", StepAsJson(study)}};
  }

  const Study& before_;
  const Study& after_;
  Totals old_totals_;
  Totals new_totals_;
  SourceMap old_sources_;
  SourceMap new_sources_;
  std::vector<KernelChange> changes_;  // The largest first.
  size_t unchanged_ = 0;
};

}  // namespace

absl::Status RunDiff(const Options& options) {
  if (options.input == "-" && options.new_input == "-")
    return InvalidInput("only one module can come from standard input");
  const absl::StatusOr<Study> before = LoadStudy(options);
  if (!before.ok()) return before.status();
  Options for_new = options;
  for_new.input = options.new_input;
  const absl::StatusOr<Study> after = LoadStudy(for_new);
  if (!after.ok()) return after.status();

  Comparison comparison(*before, *after);
  absl::Status status = WriteFile(
      options.output, options.format == Format::kJson
                          ? comparison.AsJson(options.top.value_or(0))
                          : comparison.AsText(Palette(options.output), options.top.value_or(kChangesOnAScreen)));
  if (options.fail_above) status.Update(comparison.Gate(*options.fail_above));
  return status;
}

}  // namespace hlofuse::cli
