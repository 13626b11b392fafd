// A Level Zero driver with the cores of an Arc B580. It fills the real header's structs, which the probe then reads
// through its own.
#include <level_zero/ze_ddi.h>

#include <cstdint>
#include <cstdio>
#include <string>

#include "hlofuse/fusion/device/driver_abi.h"
#include "tests/fake_drivers/settings.h"

namespace {

namespace abi = hlofuse::driver_abi;

static_assert(sizeof(abi::ZeDeviceProperties) == sizeof(ze_device_properties_t));
static_assert(sizeof(abi::ZeComputeProperties) == sizeof(ze_device_compute_properties_t));
static_assert(sizeof(abi::ZeMemoryProperties) == sizeof(ze_device_memory_properties_t));
static_assert(sizeof(abi::ZeMemoryExtension) == sizeof(ze_device_memory_ext_properties_t));
static_assert(sizeof(abi::ZeCacheProperties) == sizeof(ze_device_cache_properties_t));
static_assert(abi::ZeDeviceProperties().stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
static_assert(abi::ZeComputeProperties().stype == ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
static_assert(abi::ZeMemoryProperties().stype == ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
static_assert(abi::ZeMemoryExtension().stype == ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES);
static_assert(abi::ZeCacheProperties().stype == ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES);
static_assert(abi::kZeInitGpuOnly == ZE_INIT_FLAG_GPU_ONLY);
static_assert(abi::kZeBytesPerNanosecond == ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC);

constexpr hlofuse::FakeSettings kSettings = {"ZE"};

template <typename Handle>
ze_result_t ListHandles(bool has_one, uint32_t* count, Handle* handles) {
  static int object = 0;
  *count = has_one ? 1 : 0;
  if (has_one && handles != nullptr) *handles = reinterpret_cast<Handle>(&object);
  return ZE_RESULT_SUCCESS;
}

ze_result_t GetProperties(ze_device_handle_t, ze_device_properties_t* out) {
  out->type = ZE_DEVICE_TYPE_GPU;
  out->coreClockRate = 2850;
  out->numThreadsPerEU = 8;
  out->physicalEUSimdWidth = 16;
  out->numEUsPerSubslice = 8;
  out->numSubslicesPerSlice = 4;
  out->numSlices = 5;
  std::snprintf(out->name, sizeof out->name, "%s", kSettings.Text("NAME"));
  return ZE_RESULT_SUCCESS;
}

ze_result_t GetComputeProperties(ze_device_handle_t, ze_device_compute_properties_t* out) {
  out->maxSharedLocalMemory = 131'072;
  out->numSubGroupSizes = 2;
  out->subGroupSizes[0] = 32;
  out->subGroupSizes[1] = 16;
  return ZE_RESULT_SUCCESS;
}

ze_result_t GetCacheProperties(ze_device_handle_t, uint32_t* count, ze_device_cache_properties_t* out) {
  *count = 2;
  if (out == nullptr) return ZE_RESULT_SUCCESS;
  out[0].cacheSize = 262'144;
  out[1].cacheSize = 18'874'368;
  return ZE_RESULT_SUCCESS;
}

ze_result_t GetMemoryProperties(ze_device_handle_t, uint32_t* count, ze_device_memory_properties_t* out) {
  *count = static_cast<uint32_t>(kSettings.Number("MODULES"));
  for (uint32_t i = 0; out != nullptr && i < *count; ++i) {
    const auto number = [&](const char* key) {
      return static_cast<uint32_t>(kSettings.Number(key + std::to_string(i)));
    };
    auto* extension = static_cast<ze_device_memory_ext_properties_t*>(out[i].pNext);
    out[i] = {};  // As the null driver does, which loses pNext.
    out[i].totalSize = kSettings.Number("MEMORY");
    out[i].maxClockRate = 1600;
    out[i].maxBusWidth = 64;
    if (kSettings.Text("NO_EXTENSION") != nullptr) continue;
    extension->readBandwidth = number("READ");
    extension->writeBandwidth = number("WRITE");
    extension->bandwidthUnit = static_cast<ze_bandwidth_unit_t>(number("UNIT"));
  }
  return ZE_RESULT_SUCCESS;
}

}  // namespace

extern "C" ze_result_t LeaveTableEmpty(ze_api_version_t, void*) { return ZE_RESULT_SUCCESS; }

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t, ze_global_dditable_t* table) {
  table->pfnInit = [](ze_init_flags_t) { return static_cast<ze_result_t>(kSettings.Number("INIT")); };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t, ze_driver_dditable_t* table) {
  table->pfnGet = [](uint32_t* count, ze_driver_handle_t* drivers) { return ListHandles(true, count, drivers); };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t, ze_device_dditable_t* table) {
  table->pfnGet = [](ze_driver_handle_t, uint32_t* count, ze_device_handle_t* devices) {
    return ListHandles(kSettings.HasGpu(), count, devices);
  };
  table->pfnGetProperties = GetProperties;
  table->pfnGetComputeProperties = GetComputeProperties;
  table->pfnGetCacheProperties = GetCacheProperties;
  table->pfnGetMemoryProperties = GetMemoryProperties;
  return ZE_RESULT_SUCCESS;
}
