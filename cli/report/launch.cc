#include "cli/report/launch.h"

#include <algorithm>
#include <tuple>

#include "hlofuse/fusion/step/tuning.h"

namespace hlofuse::cli {
namespace {

// Good kernels take up to about twice the time of their roofline and a launch.
constexpr double kFarBelowRoofline = 3;
constexpr double kLeastShareWorthNaming = 0.01;  // Of the measured time.

double RooflineUs(const Launch& launch, const Device& device) {
  const Work* work = launch.work;
  if (work != nullptr && (work->kind == CallKind::kCollective || !work->is_priced())) return 0;
  const double bytes = work != nullptr ? work->bytes() : launch.kernel->cost.bytes();
  const double compute_s = work != nullptr && work->flops > 0 ? work->flops / work->peak_flops_per_s : 0;
  return 1e6 * std::max(compute_s, bytes / static_cast<double>(device.bandwidth_bytes_per_s));
}

}  // namespace

std::vector<Launch> RankLaunches(const Study& study, const std::optional<Profile>& profile) {
  std::vector<Launch> launches;
  for (const Kernel& each : study.list.kernels) {
    const auto custom = study.step.custom_kernels.find(each.instruction);
    launches.push_back({.instruction = each.instruction,
                        .kernel = &each,
                        .work = custom == study.step.custom_kernels.end() ? nullptr : &custom->second,
                        .runs = each.runs,
                        .time_us = each.cost.time_us()});
  }
  for (const LibraryCall& each : study.step.calls) {
    launches.push_back({.instruction = each.instruction, .call = &each, .work = &each.work, .runs = each.runs});
    if (each.work.is_priced()) launches.back().time_us = each.work.time_us;
  }
  double measured_us = 0;
  for (Launch& each : launches) {
    each.roofline_us = RooflineUs(each, study.target.device());
    if (!profile || !profile->measured_us.contains(each.instruction)) continue;
    each.measured_us = profile->measured_us.at(each.instruction);
    measured_us += each.total_measured_us();
  }
  for (Launch& each : launches) {
    each.is_far_below_roofline =
        each.roofline_us > 0 && each.total_measured_us() >= kLeastShareWorthNaming * measured_us &&
        each.measured_us.value_or(0) > kFarBelowRoofline * (each.roofline_us + step_tuning::kKernelLaunchUs);
  }
  std::ranges::sort(launches, {}, [](const Launch& each) {
    return std::tuple(-each.total_measured_us(), -each.total_us(), each.instruction);
  });
  return launches;
}

}  // namespace hlofuse::cli
