#include "hlofuse/fusion/device/figures.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"

namespace hlofuse {
namespace {

// Far above any device, and low enough that the planner's products of them cannot overflow.
constexpr int64_t kMostUnits = 1'000'000;
constexpr int64_t kMostBytes = 1'000'000'000'000'000;  // Below 2^53, so a double holds each exactly.
constexpr int64_t kMostGhz = 100;                      // Catches a clock given in MHz.
constexpr int64_t kWidestWarp = 128;

struct FigureInfo {
  std::string_view name;
  int64_t Device::* member;
  int64_t most;
};

constexpr FigureInfo kFigures[kFigureCount] = {
    {"memory_bytes", &Device::memory_bytes, kMostBytes},
    {"bandwidth_bytes_per_s", &Device::bandwidth_bytes_per_s, kMostBytes},
    {"core_count", &Device::core_count, kMostUnits},
    {"fpus_per_core", &Device::fpus_per_core, kMostUnits},
    {"clock_ghz", nullptr, kMostGhz},
    {"l2_cache_bytes", &Device::l2_cache_bytes, kMostBytes},
    {"warp_size", &Device::warp_size, kWidestWarp},
    {"threads_per_core", &Device::threads_per_core, kMostUnits},
    {"shared_memory_per_block_bytes", &Device::shared_memory_per_block_bytes, kMostBytes},
    {"shared_memory_per_block_opt_in_bytes", &Device::shared_memory_per_block_opt_in_bytes, kMostBytes},
    {"shared_memory_per_core_bytes", &Device::shared_memory_per_core_bytes, kMostBytes},
    {"f16_flops_per_s", &Device::f16_flops_per_s, kMostFlopsPerSecond},
    {"bf16_flops_per_s", &Device::bf16_flops_per_s, kMostFlopsPerSecond},
    {"tf32_flops_per_s", &Device::tf32_flops_per_s, kMostFlopsPerSecond},
    {"f8_flops_per_s", &Device::f8_flops_per_s, kMostFlopsPerSecond},
    {"int8_ops_per_s", &Device::int8_ops_per_s, kMostFlopsPerSecond},
    {"f64_flops_per_s", &Device::f64_flops_per_s, kMostFlopsPerSecond},
    {"link_bytes_per_s", &Device::link_bytes_per_s, kMostBytes},
};

const FigureInfo& InfoOf(Figure figure) { return kFigures[static_cast<size_t>(figure)]; }

}  // namespace

std::string_view Name(Platform platform) {
  constexpr std::string_view kNames[] = {"cuda", "rocm", "level-zero", "tpu"};
  return kNames[static_cast<size_t>(platform)];
}

std::string_view Name(Figure figure) { return InfoOf(figure).name; }

std::string_view Name(FigureSource source) {
  constexpr std::string_view kNames[] = {"unknown", "catalogue", "assumed", "target-config", "driver", "override"};
  return kNames[static_cast<size_t>(source)];
}

int64_t WholeFigure(const Device& device, Figure figure) { return device.*InfoOf(figure).member; }

void SetWholeFigure(Device& device, Figure figure, int64_t value, FigureSource source) {
  if (value <= 0) return;
  device.*InfoOf(figure).member = value;
  device.sources[static_cast<size_t>(figure)] = source;
}

void SetClock(Device& device, double ghz, FigureSource source) {
  if (ghz <= 0) return;
  device.clock_ghz = ghz;
  device.sources[static_cast<size_t>(Figure::kClock)] = source;
}

void CopyFigure(const Device& from, Figure figure, Device& to) {
  if (from.source_of(figure) == FigureSource::kUnknown) return;
  if (figure == Figure::kClock) {
    SetClock(to, from.clock_ghz, from.source_of(figure));
  } else {
    SetWholeFigure(to, figure, WholeFigure(from, figure), from.source_of(figure));
  }
}

absl::Status SetFigureFromText(Device& device, Figure figure, std::string_view text, FigureSource source) {
  const FigureInfo& info = InfoOf(figure);
  const auto refuse = [&](std::string_view kind) {
    return InvalidInput(info.name, " must be ", kind, " above 0 and at most ", info.most, ", not '", Printable(text),
                        "'");
  };
  double value = 0;
  const bool in_range = absl::SimpleAtod(ToAbsl(text), &value) && value > 0 && value <= static_cast<double>(info.most);
  if (figure == Figure::kClock) {
    if (!in_range) return refuse("a number");
    SetClock(device, value, source);
    return absl::OkStatus();
  }
  const bool is_whole = in_range && value == std::floor(value);
  if (figure == Figure::kWarpSize && !(is_whole && std::has_single_bit(static_cast<uint64_t>(value))))
    return refuse("a power of two");
  if (!is_whole) return refuse("a whole number");
  SetWholeFigure(device, figure, static_cast<int64_t>(value), source);
  return absl::OkStatus();
}

absl::Status OverrideFigure(Device& device, std::string_view assignment) {
  const size_t equals = assignment.find('=');
  const absl::string_view name = absl::StripAsciiWhitespace(ToAbsl(assignment.substr(0, equals)));
  std::vector<std::string> names;
  for (const Figure each : AllFigures()) {
    if (equals != std::string_view::npos && ToAbsl(Name(each)) == name)
      return SetFigureFromText(device, each, assignment.substr(equals + 1), FigureSource::kOverride);
    names.emplace_back(Name(each));
  }
  return InvalidInput("'", Printable(assignment), "' is not FIGURE=VALUE; the figures are ",
                      absl::StrJoin(names, ", "));
}

absl::Status CheckCanPlanFor(const Device& device) {
  if (device.platform == Platform::kTpu)
    return InvalidInput("cannot plan for ", device.name, ": a TPU runs no GPU kernels");
  std::vector<std::string> missing;
  for (const Figure each : {Figure::kBandwidth, Figure::kCores, Figure::kFpusPerCore, Figure::kClock, Figure::kWarpSize,
                            Figure::kThreadsPerCore}) {
    const bool known = each == Figure::kClock ? device.clock_ghz > 0 : WholeFigure(device, each) > 0;
    if (!known) missing.emplace_back(Name(each));
  }
  return missing.empty() ? absl::OkStatus()
                         : InvalidInput("device '", device.id, "' lacks its ", absl::StrJoin(missing, ", "));
}

}  // namespace hlofuse
