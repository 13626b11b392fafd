// `hlofuse devices`: shows the catalogue, or one device with the source of each figure.
#include <string>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"

#include "cli/device_choice.h"
#include "cli/files.h"
#include "hlofuse/fusion/device/figures.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::cli {
namespace {

nlohmann::ordered_json FigureAsJson(const Device& device, Figure figure) {
  if (device.source_of(figure) == FigureSource::kUnknown) return nullptr;
  if (figure == Figure::kClock) return device.clock_ghz;
  return WholeFigure(device, figure);
}

nlohmann::ordered_json DeviceAsJson(const Device& device) {
  nlohmann::ordered_json json = {{"id", device.id},
                                 {"name", device.name},
                                 {"platform", Name(device.platform)},
                                 {"architecture", device.architecture}};
  nlohmann::ordered_json sources;
  for (const Figure each : AllFigures()) {
    json[std::string(Name(each))] = FigureAsJson(device, each);
    sources[std::string(Name(each))] = Name(device.source_of(each));
  }
  json["sources"] = sources;
  return json;
}

std::string FigureAsText(const Device& device, Figure figure) {
  const nlohmann::ordered_json value = FigureAsJson(device, figure);
  return value.is_null() ? "-" : value.dump();
}

std::string DeviceAsText(const Device& device) {
  std::string out = Concat(device.id, ": ", device.name, " (", Name(device.platform));
  if (device.platform != Platform::kTpu && !device.architecture.empty()) out += ", " + device.architecture;
  out += ")\n";
  for (const Figure each : AllFigures()) {
    const bool is_gpu_figure = each != Figure::kMemory && each != Figure::kBandwidth;
    if (device.platform == Platform::kTpu && is_gpu_figure) continue;
    absl::StrAppendFormat(&out, "  %-36s %16s  %s\n", ToAbsl(Name(each)), FigureAsText(device, each),
                          ToAbsl(Name(device.source_of(each))));
  }
  return out;
}

std::string CatalogueAsText() {
  std::string out = "id            arch    memory GB     GB/s  cores  warp  shared/block  name\n";
  for (const Device& each : KnownDevices()) {
    absl::StrAppendFormat(&out, "%-13s %-7s %9.1f %8.1f %6s %5s %13s  %s\n", each.id, each.architecture,
                          static_cast<double>(each.memory_bytes) / 1e9,
                          static_cast<double>(each.bandwidth_bytes_per_s) / 1e9, FigureAsText(each, Figure::kCores),
                          FigureAsText(each, Figure::kWarpSize), FigureAsText(each, Figure::kSharedMemoryPerBlock),
                          each.name);
  }
  return out;
}

std::string CatalogueAsJson() {
  nlohmann::ordered_json devices = nlohmann::ordered_json::array();
  for (const Device& each : KnownDevices()) devices.push_back(DeviceAsJson(each));
  return devices.dump(2) + "\n";
}

}  // namespace

absl::Status RunDevices(const Options& options) {
  const bool as_json = options.format == Format::kJson;
  if (!options.one_device) return WriteFile(options.output, as_json ? CatalogueAsJson() : CatalogueAsText());
  const absl::StatusOr<Device> device = ChooseDevice(options);
  if (!device.ok()) return device.status();
  return WriteFile(options.output, as_json ? DeviceAsJson(*device).dump(2) + "\n" : DeviceAsText(*device));
}

}  // namespace hlofuse::cli
