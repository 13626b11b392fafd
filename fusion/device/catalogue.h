// What the lookup, the target config reader and the driver probes take from the catalogue.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "hlofuse/fusion/device.h"

namespace hlofuse {

struct CatalogueEntry {
  Device device;
  std::string_view spellings;  // Besides its id and its name, with `|` between them.
};

std::vector<CatalogueEntry> Catalogue();

// A common product of an architecture such as `sm_80` or `gfx942`. For one of NVIDIA's that the catalogue lacks, it is
// a product of the one before; for any other, empty.
std::string_view TypicalDeviceId(std::string_view architecture);

// Sets the compute capability, and the architecture's name.
void SetComputeCapability(Device& device, int major, int minor);

// Gives the FP32 units of an NVIDIA core, which its driver does not report. An architecture that the catalogue lacks is
// assumed to have those of the one before it.
void SetFpusByComputeCapability(Device& device);

// Gives those that are not known yet: as rated if the catalogue has the product, or else as its cores and clock imply.
void SetMatrixAndLinkRates(Device& device);

// Gives a device the name that a driver or a file reports, and an id. Returns the catalogue's device of that name.
std::optional<Device> Identify(Device& device, std::string_view reported_name);

}  // namespace hlofuse
