#include "cli/report/summary.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <ranges>
#include <utility>

#include "cli/report/table.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {
namespace {

constexpr int64_t kDevicesInANode = 8;
constexpr double kLeastUnmatchedShare = 0.005;

std::string Percent(double part, double whole) { return Concat(Whole(whole > 0 ? 100 * part / whole : 0), "%"); }

using PartTimes = std::array<double, kStepPartCount>;

std::string DescribeShares(const PartTimes& parts, double whole_us) {
  std::string shares;
  for (const StepPart each : AllStepParts()) {
    const double us = parts[static_cast<size_t>(each)];
    if (us > 0) shares += Concat(shares.empty() ? "" : ", ", Describe(each), " ", Percent(us, whole_us));
  }
  return shares;
}

class SummaryWriter {
 public:
  explicit SummaryWriter(const Report& report) : report_(report), step_(report.study.step), totals_(report.totals) {}

  std::vector<SummaryLine> Write() && {
    WriteStep();
    WriteProfile();
    WriteAdvice();
    WriteKernels();
    WriteCalls();
    Line("Memory", report_.DescribeMemory());
    for (const Alternative& each : report_.study.alternatives) {
      Line(&each == report_.study.alternatives.data() ? "What if" : "",
           Concat(each.label, ": ", Counted(each.totals.launches, "launch", "launches"), ", ",
                  HumanBytes(each.totals.bytes), ", an estimated ", Tenths(each.totals.time_us), " us (",
                  Change(totals_.time_us, each.totals.time_us), "); the step ", Tenths(each.totals.step_us), " us (",
                  Change(totals_.step_us, each.totals.step_us), ")"));
    }
    return std::move(lines_);
  }

 private:
  void Line(std::string_view label, std::string text) { lines_.push_back({label, std::move(text)}); }

  void WriteStep() {
    if (totals_.step_us == 0) return;
    Line("Step",
         Concat("an estimated ", Tenths(totals_.step_us), " us: ", DescribeShares(step_.parts_us, totals_.step_us)));
    if (step_.unknown_loops > 0) {
      Line("", Concat(Counted(static_cast<double>(step_.unknown_loops), "loop", "loops"),
                      " of unknown length, counted as one trip"));
    }
    if (step_.conditionals > 0)
      Line("", Concat(Counted(static_cast<double>(step_.conditionals), "conditional", "conditionals"),
                      ", with every branch counted"));
  }

  void WriteAdvice() {
    if (totals_.step_us == 0) return;
    const PartTimes parts = report_.profile ? MeasuredParts() : step_.parts_us;
    const auto largest = static_cast<StepPart>(std::ranges::max_element(parts) - parts.begin());
    Line("Attack", Concat(Describe(largest), ": ",
                          MostlyRunsSlowly(largest) ? "most of the time is far below the roofline; start with those"
                                                    : Advice(largest)));
  }

  PartTimes MeasuredParts() const {
    PartTimes parts = {};
    for (const Launch& each : report_.launches) parts[static_cast<size_t>(each.part())] += each.total_measured_us();
    return parts;
  }

  bool MostlyRunsSlowly(StepPart part) const {
    double balance_us = 0;
    for (const Launch& each : report_.launches)
      balance_us += each.part() != part ? 0 : each.total_measured_us() * (each.is_far_below_roofline ? 1 : -1);
    return balance_us > 0;
  }

  std::string_view Advice(StepPart part) const {
    switch (part) {
      case StepPart::kMatmuls:
        return MatmulAdvice();
      case StepPart::kFusible:
        return "store less between kernels; start with the costliest kernels and boundaries";
      case StepPart::kCollectives:
        return "shard so that less is exchanged, or give each device a larger batch";
      case StepPart::kOtherCalls:
        return "start with the costliest library calls; lax.top_k is cheaper than a whole sort";
      case StepPart::kLaunches:
        break;
    }
    return "the kernels are too small; batch them with jax.vmap, or unroll loops with lax.scan(unroll=)";
  }

  // By what holds back most of their time.
  std::string_view MatmulAdvice() const {
    double all_us = 0;
    double reading_us = 0;
    double wide_us = 0;
    const Device& device = report_.device();
    for (const Launch& each : report_.launches) {
      if (each.work == nullptr || each.work->flops == 0 || !each.work->is_priced()) continue;
      all_us += each.total_us();
      if (each.work->bytes() / static_cast<double>(device.bandwidth_bytes_per_s) >
          each.work->flops / each.work->peak_flops_per_s) {
        reading_us += each.total_us();
      } else if (each.work->peak_flops_per_s < static_cast<double>(device.f16_flops_per_s)) {
        wide_us += each.total_us();
      }
    }
    if (2 * reading_us > all_us)
      return "most wait for memory; use a larger batch, narrower weights, or fused attention";
    if (2 * wide_us > all_us) return "most run below the matrix units' 16-bit rate; use bf16, or a lower precision=";
    return "most are bound by the matrix units; only less arithmetic or a narrower type will help";
  }

  void WriteProfile() {
    if (!report_.profile) return;
    double estimated_us = 0;
    double measured = 0;
    double slow = 0;
    for (const Launch& each : report_.launches) {
      estimated_us += each.measured_us ? each.total_us() : 0;
      measured += each.measured_us ? 1 : 0;
      slow += each.is_far_below_roofline ? 1 : 0;
    }
    Line("Measured",
         Concat(Tenths(report_.MeasuredUs()), " us: ", DescribeShares(MeasuredParts(), report_.MeasuredUs())));
    Line("",
         Concat("in ", Whole(measured), " of ", report_.launches.size(), " kernels and calls, whose estimate is ",
                Tenths(estimated_us), " us; from ", std::filesystem::path(report_.profile->file).filename().string()));
    if (report_.profile->unmatched_share >= kLeastUnmatchedShare)
      Line("", Concat(Percent(report_.profile->unmatched_share, 1),
                      " of the module's time in the trace belongs to no op that is known by name"));
    if (slow > 0) Line("", Concat(Counted(slow, "runs", "run"), " far below the roofline"));
  }

  void WriteKernels() {
    Line("Kernels", Concat(totals_.kernels, ", launched ", Counted(totals_.launches, "time", "times"), ", moving ",
                           HumanBytes(totals_.bytes), " in an estimated ", Tenths(totals_.time_us), " us"));
    if (totals_.time_us == 0) return;
    std::string shares;
    for (const Share& each : report_.by_emitter)
      shares += Concat(shares.empty() ? "" : ", ", each.name, " ", Percent(each.totals.time_us, totals_.time_us));
    Line("Time", Concat(shares, "; ", Percent(totals_.launching_us, totals_.time_us), " of it is launching"));
    if (step_.floor_bytes == 0) return;
    Line("Floor",
         Concat("with perfect fusion the inputs, outputs and library calls would move ", HumanBytes(step_.floor_bytes),
                "; the step moves ", Tenths((totals_.bytes + CallBytes()) / step_.floor_bytes), " times that"));
  }

  double CallBytes() const {
    double bytes = 0;
    for (const LibraryCall& each : step_.calls) bytes += each.runs * each.work.bytes();
    return bytes;
  }

  void WriteCalls() {
    if (step_.calls.empty()) return;
    double us = 0;
    double hidden_us = 0;
    bool leaves_node = false;
    for (const LibraryCall& each : step_.calls) {
      us += each.runs * each.work.time_us;
      hidden_us += each.runs * std::max(0.0, each.work.time_us - each.exposed_us);
      leaves_node |= each.work.group_size > kDevicesInANode;
    }
    Line("Others", Concat(Counted(static_cast<double>(step_.calls.size()), "library call or collective",
                                  "library calls and collectives"),
                          ", moving ", HumanBytes(CallBytes()), " in an estimated ", Tenths(us), " us",
                          hidden_us >= 1 ? Concat(", of which ", Tenths(hidden_us), " overlap other work") : ""));
    if (std::string unpriced = DescribeUnpriced(report_.study); !unpriced.empty()) Line("", std::move(unpriced));
    if (leaves_node) Line("", "collectives of over eight devices are priced as if in one node; a network is slower");
  }

  const Report& report_;
  const StepEstimate& step_;
  const Totals& totals_;
  std::vector<SummaryLine> lines_;
};

}  // namespace

std::vector<SummaryLine> Summarize(const Report& report) { return SummaryWriter(report).Write(); }

std::string_view Describe(StepPart part) {
  return part == StepPart::kFusible ? "fusible work" : part == StepPart::kOtherCalls ? "other calls" : Name(part);
}

std::string DescribeUnpriced(const Study& study) {
  const auto is_unpriced = [](const LibraryCall& each) { return !each.work.is_priced(); };
  const auto first = std::ranges::find_if(study.step.calls, is_unpriced);
  if (first == study.step.calls.end()) return "";
  const auto count = static_cast<double>(std::ranges::count_if(study.step.calls, is_unpriced));
  return Concat(Counted(count, "call is", "calls are"), " NOT PRICED, and missing from the step",
                count > 1 ? ", such as " : ": ", CalleeOrOpcode(study.module[first->instruction]), ", since ",
                first->work.unpriced);
}

std::string_view Remedy(BufferRole role) {
  if (role == BufferRole::kLoopHistory) {
    return "A loop fills it, a slice a trip. If a gradient needs it, put jax.checkpoint on the scan's body; if it is "
           "an "
           "output, return less from each trip.";
  }
  if (role == BufferRole::kArgument) return "If a result replaces it, name it in donate_argnums; or else shard it.";
  if (role == BufferRole::kTemporary)
    return "If a gradient needs it, jax.checkpoint computes it again instead; lax.map computes it in pieces.";
  return "";
}

}  // namespace hlofuse::cli
