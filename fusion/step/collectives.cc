#include "hlofuse/fusion/step/collectives.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "hlofuse/fusion/step/tuning.h"
#include "hlofuse/hlo/config_text.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

constexpr double kLargestGroup = 1e9;

double DeviceCount(const Module& module) {
  double count = 1;
  for (const Attribute& each : module.header().attributes) {
    if (each.name() != "num_partitions" && each.name() != "replica_count") continue;
    for (const int64_t factor : NumbersIn(each.value_text())) count *= static_cast<double>(factor);
  }
  return count;
}

// `mesh['x'=2,'y'=4] {'y'}`, where an axis may also be a part of one, as in `'y':(1)2`.
double SizeAlongAxes(std::string_view groups) {
  double size = 1;
  std::string_view axes = groups.substr(std::min(groups.rfind('{'), groups.size()));
  for (size_t open = axes.find('\''); open != std::string_view::npos; open = axes.find('\'')) {
    const size_t close = axes.find('\'', open + 1);
    if (close == std::string_view::npos) break;
    const std::string_view name = axes.substr(open, close + 1 - open);
    axes.remove_prefix(close + 1);
    const size_t declared = groups.find(Concat(name, "="));
    if (declared == std::string_view::npos) continue;
    const std::string_view text = axes.starts_with(':') ? axes.substr(std::min(axes.find(')'), axes.size()))
                                                        : groups.substr(declared + name.size());
    const std::vector<int64_t> numbers = NumbersIn(text.substr(0, text.find_first_of(",]}")));
    if (!numbers.empty()) size *= static_cast<double>(numbers.front());
  }
  return size;
}

// `{{0,1},{2,3}}`, `[2,2]<=[4]` or axes of a mesh. With none, every device takes part.
double GroupSize(InstructionView collective) {
  const std::string_view groups = OtherAttribute(*collective, "replica_groups");
  if (groups.starts_with("mesh")) return SizeAlongAxes(groups);
  const std::vector<int64_t> first = NumbersIn(groups.substr(0, groups.find_first_of("]}")));
  if (first.empty()) return DeviceCount(collective.module());
  return groups.starts_with('[') ? static_cast<double>(first.back()) : static_cast<double>(first.size());
}

}  // namespace

Work PriceCollective(InstructionView collective, const Device& device) {
  using enum Opcode;
  using namespace step_tuning;  // NOLINT(google-build-using-namespace)
  const Opcode opcode = collective->wrapped_opcode();
  const bool permutes = opcode == kCollectivePermute || opcode == kCollectivePermuteStart;
  const double n = permutes ? 2 : std::clamp(GroupSize(collective), 1.0, kLargestGroup);
  Work work{.kind = CallKind::kCollective, .group_size = static_cast<int64_t>(n)};
  // The other operands of a ragged exchange are its output and its offsets.
  for (size_t at = 0; at < (opcode == kRaggedAllToAll ? 1 : collective->operands().size()); ++at)
    work.bytes_read += static_cast<double>(collective.operand_shape(at).byte_size);
  const bool gathers = opcode == kAllGather || opcode == kAllGatherStart;
  work.bytes_written = work.bytes_read * (gathers ? n : opcode == kReduceScatter ? 1 / n : 1);
  if (n == 1) {
    work.launch_us = kKernelLaunchUs;
    work.time_us = work.launch_us + 1e6 * work.bytes() / static_cast<double>(device.bandwidth_bytes_per_s);
    return work;
  }
  if (device.link_bytes_per_s == 0) {
    work.unpriced = "the device's link_bytes_per_s is not known";
    return work;
  }
  // Around a ring, each device sends all but its own share of the whole; twice, to reduce and then to gather.
  const double others = 1 - 1 / n;
  const double rounds = opcode == kAllReduce || opcode == kAllReduceStart ? 2 : 1;
  const double sent = permutes || opcode == kCollectiveBroadcast
                          ? work.bytes_read
                          : rounds * others * std::max(work.bytes_read, work.bytes_written);
  const double rate =
      kCollectiveShareOfLink * std::pow(others, kSmallGroupExponent) * static_cast<double>(device.link_bytes_per_s);
  work.launch_us = kCollectiveLatencyUs;
  work.time_us = work.launch_us + 1e6 * sent / rate;
  return work;
}

}  // namespace hlofuse
