// A fake driver's answers come from environment variables, named FAKE_DRIVER_KEY.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace hlofuse {

struct FakeSettings {
  const char* driver;

  // Null if it is not set.
  const char* Text(const std::string& key) const {
    return std::getenv(("FAKE_" + std::string(driver) + "_" + key).c_str());
  }
  uint64_t Number(const std::string& key) const { return Text(key) == nullptr ? 0 : std::stoull(Text(key)); }
  // A driver has one GPU if that has a name.
  bool HasGpu() const { return Text("NAME") != nullptr; }
};

}  // namespace hlofuse
