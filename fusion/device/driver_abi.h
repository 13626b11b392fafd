// The numbers and structs that the probes share with the drivers. Tests hold the structs to Level Zero's header.
#pragma once

#include <cstdint>

namespace hlofuse::driver_abi {

inline constexpr int kNoDevice = 100;  // CUDA_ERROR_NO_DEVICE, and hipErrorNoDevice.

// The attributes that CUDA and HIP both have, each under its own number.
struct DeviceAttributes {
  int memory_clock_khz;
  int memory_bus_bits;
  int clock_khz;
  int core_count;
  int l2_cache_bytes;
  int warp_size;
  int threads_per_core;
  int shared_bytes_per_block;
};

inline constexpr DeviceAttributes kCudaAttributes = {36, 37, 13, 16, 38, 10, 39, 8};
inline constexpr DeviceAttributes kHipAttributes = {60, 59, 5, 63, 19, 87, 57, 74};  // As in HIP 5.2.

inline constexpr int kCudaComputeCapabilityMajor = 75;
inline constexpr int kCudaComputeCapabilityMinor = 76;
inline constexpr int kCudaSharedBytesPerCore = 81;
inline constexpr int kCudaSharedBytesOptIn = 97;

inline constexpr uint32_t kZeInitGpuOnly = 1;
inline constexpr uint32_t kZeDeviceTypeGpu = 1;
inline constexpr uint32_t kZeBytesPerNanosecond = 1;

struct ZeDeviceProperties {
  uint32_t stype = 0x3;
  void* next = nullptr;
  uint32_t type = 0;
  uint32_t ids_and_flags[4] = {};
  uint32_t clock_mhz = 0;
  uint64_t allocation_and_queue_limits[2] = {};
  uint32_t threads_per_eu = 0;
  uint32_t eu_simd_width = 0;
  uint32_t eus_per_subslice = 0;
  uint32_t subslices_per_slice = 0;
  uint32_t slices = 0;
  uint64_t timers_and_uuid[4] = {};
  char name[256] = {};
};

struct ZeComputeProperties {
  uint32_t stype = 0x4;
  void* next = nullptr;
  uint32_t group_limits[7] = {};
  uint32_t shared_bytes = 0;
  uint32_t subgroup_size_count = 0;
  uint32_t subgroup_sizes[8] = {};
};

struct ZeMemoryProperties {
  uint32_t stype = 0x7;
  void* next = nullptr;
  uint32_t flags_clock_and_bus[3] = {};
  uint64_t total_bytes = 0;
  char name[256] = {};
};

struct ZeMemoryExtension {
  uint32_t stype = 0x1000e;
  void* next = nullptr;
  uint32_t type = 0;
  uint64_t physical_bytes = 0;
  uint32_t read_bandwidth = 0;
  uint32_t write_bandwidth = 0;
  uint32_t bandwidth_unit = 0;
};

struct ZeCacheProperties {
  uint32_t stype = 0x9;
  void* next = nullptr;
  uint32_t flags = 0;
  uint64_t bytes = 0;
};

}  // namespace hlofuse::driver_abi
