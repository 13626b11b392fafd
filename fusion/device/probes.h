// Asks each vendor's driver about its first GPU. A probe gives the name as the driver spells it, and no id.
#pragma once

#include <string>
#include <vector>

#include "hlofuse/fusion/device.h"
#include "hlofuse/fusion/device/driver_library.h"

namespace hlofuse {

absl::StatusOr<Device> ProbeCuda(DriverLibrary& driver);
absl::StatusOr<Device> ProbeHip(DriverLibrary& driver);
absl::StatusOr<Device> ProbeLevelZero(DriverLibrary& driver);

// The files to try for each driver.
struct DriverFiles {
  std::vector<std::string> cuda = {"libcuda.so.1"};
  std::vector<std::string> hip = {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
  std::vector<std::string> level_zero = {"libze_loader.so.1"};
};

absl::StatusOr<DetectedDevice> DetectDevice(const DriverFiles& files);

}  // namespace hlofuse
