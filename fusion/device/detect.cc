// Finds the local GPU, and weighs what its driver says against the catalogue.
#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "hlofuse/fusion/device/catalogue.h"
#include "hlofuse/fusion/device/figures.h"
#include "hlofuse/fusion/device/probes.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

// Boards of one product differ by less. HIP's clock and bus give half of an MI300X's bandwidth, and older Level Zero
// drivers a twelfth of a Max 1100's.
constexpr double kMostBandwidthRatio = 1.5;

// Returns a warning, or nothing.
std::string FillFromCatalogue(const Device& known, Device& device) {
  if (device.architecture.empty()) device.architecture = known.architecture;
  for (const Figure each : AllFigures()) {
    if (device.source_of(each) == FigureSource::kUnknown) CopyFigure(known, each, device);
  }
  const auto reported = static_cast<double>(device.bandwidth_bytes_per_s);
  const auto rated = static_cast<double>(known.bandwidth_bytes_per_s);
  if (std::max(reported / rated, rated / reported) <= kMostBandwidthRatio) return "";
  CopyFigure(known, Figure::kBandwidth, device);
  return Concat("the driver gives ", device.name, " a bandwidth of ", reported / 1e9, " GB/s; the catalogue's ",
                rated / 1e9, " GB/s is used instead");
}

DetectedDevice CompleteProbed(Device device) {
  const std::optional<Device> known = Identify(device, std::string(device.name));
  std::string warning = known ? FillFromCatalogue(*known, device) : "";
  if (device.source_of(Figure::kWarpSize) == FigureSource::kUnknown)
    SetWholeFigure(device, Figure::kWarpSize, device.warp_size, FigureSource::kAssumed);
  // HIP does not report these. A core runs about one warp each clock.
  if (device.fpus_per_core == 0) SetWholeFigure(device, Figure::kFpusPerCore, device.warp_size, FigureSource::kAssumed);
  SetMatrixAndLinkRates(device);
  return {std::move(device), std::move(warning)};
}

}  // namespace

absl::StatusOr<DetectedDevice> DetectDevice(const DriverFiles& files) {
  const struct {
    std::string_view name;
    const std::vector<std::string>& files;
    absl::StatusOr<Device> (*probe)(DriverLibrary&);
  } drivers[] = {
      {"CUDA", files.cuda, ProbeCuda}, {"HIP", files.hip, ProbeHip}, {"Level Zero", files.level_zero, ProbeLevelZero}};
  std::string message = "no local GPU was found";
  for (const auto& each : drivers) {
    absl::StatusOr<DriverLibrary> library = DriverLibrary::Open(each.files);
    absl::StatusOr<Device> device = library.ok() ? each.probe(*library) : library.status();
    if (device.ok()) return CompleteProbed(*std::move(device));
    message += Concat("\n  ", each.name, ": ", device.status().message());
  }
  return absl::NotFoundError(message);
}

absl::StatusOr<DetectedDevice> DetectDevice() { return DetectDevice(DriverFiles()); }

}  // namespace hlofuse
