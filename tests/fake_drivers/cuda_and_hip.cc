// The device queries of libcuda and libamdhip64. An attribute's key is its number.
#include <cstddef>
#include <cstdio>
#include <string>

#include "tests/fake_drivers/settings.h"

namespace {

using hlofuse::FakeSettings;

constexpr FakeSettings kCuda = {"CUDA"};
constexpr FakeSettings kHip = {"HIP"};
constexpr int kInvalidValue = 1;

template <typename T, typename Value>
int Answer(T* out, Value value) {
  *out = static_cast<T>(value);
  return 0;
}

int AnswerName(FakeSettings settings, char* name, int size) {
  std::snprintf(name, static_cast<size_t>(size), "%s", settings.Text("NAME"));
  return 0;
}

int AnswerAttribute(FakeSettings settings, int* value, int attribute) {
  const std::string key = std::to_string(attribute);
  return settings.Text(key) == nullptr ? kInvalidValue : Answer(value, settings.Number(key));
}

}  // namespace

extern "C" {

int cuInit(unsigned) { return static_cast<int>(kCuda.Number("INIT")); }
int cuDeviceGetCount(int* count) { return Answer(count, kCuda.HasGpu()); }
int cuDeviceGet(int* device, int ordinal) { return Answer(device, ordinal); }
int cuDeviceGetName(char* name, int size, int) { return AnswerName(kCuda, name, size); }
int cuDeviceTotalMem_v2(size_t* bytes, int) { return Answer(bytes, kCuda.Number("MEMORY")); }
int cuDeviceGetAttribute(int* value, int attribute, int) { return AnswerAttribute(kCuda, value, attribute); }

int hipInit(unsigned) { return static_cast<int>(kHip.Number("INIT")); }
int hipGetDeviceCount(int* count) { return Answer(count, kHip.HasGpu()); }
int hipDeviceGet(int* device, int ordinal) { return Answer(device, ordinal); }
int hipDeviceGetName(char* name, int size, int) { return AnswerName(kHip, name, size); }
int hipDeviceTotalMem(size_t* bytes, int) { return Answer(bytes, kHip.Number("MEMORY")); }
int hipDeviceGetAttribute(int* value, int attribute, int) { return AnswerAttribute(kHip, value, attribute); }
}
