// What libcuda does for a launch, in the host's memory. A kernel prints its name and sizes, and copies its first
// argument to its second. Any two events are a millisecond apart.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr int kBadLaunch = 1;  // CUDA_ERROR_INVALID_VALUE
constexpr int kNotFound = 500;
constexpr int kMaxDynamicSharedSize = 8;

int most_dynamic_bytes = 48 << 10;
std::map<uint64_t, std::vector<char>> allocations;
std::list<std::string> handles;

char* Pointer(uint64_t address) { return reinterpret_cast<char*>(address); }

int Keep(void** handle, const char* text) {
  *handle = &handles.emplace_back(text);
  return 0;
}

// The copies by which bandwidth is measured are too large to be worth making.
int Move(void* to, const void* from, size_t bytes) {
  if (bytes < size_t{1} << 20) std::memcpy(to, from, bytes);
  return 0;
}

}  // namespace

extern "C" {

int cuDevicePrimaryCtxRetain(void** context, int) { return Keep(context, ""); }
int cuDevicePrimaryCtxRelease_v2(int) { return 0; }
int cuCtxSetCurrent(void*) { return 0; }
int cuCtxSynchronize() { return 0; }

int cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  std::vector<char> memory(std::min(bytes, size_t{1} << 20));
  *address = reinterpret_cast<uint64_t>(memory.data());
  allocations[*address] = std::move(memory);
  return 0;
}
int cuMemFree_v2(uint64_t address) { return allocations.erase(address) == 1 ? 0 : kNotFound; }
int cuMemsetD8_v2(uint64_t, unsigned char, size_t) { return 0; }
int cuMemcpyHtoD_v2(uint64_t to, const void* from, size_t bytes) { return Move(Pointer(to), from, bytes); }
int cuMemcpyDtoH_v2(void* to, uint64_t from, size_t bytes) { return Move(to, Pointer(from), bytes); }
int cuMemcpyDtoD_v2(uint64_t to, uint64_t from, size_t bytes) { return Move(Pointer(to), Pointer(from), bytes); }

int cuModuleLoadData(void** module, const char* ptx) { return Keep(module, ptx); }
int cuModuleUnload(void*) { return 0; }
int cuModuleGetFunction(void** function, const std::string* module, const char* name) {
  return module->find(std::string(".entry ") + name + "(") == std::string::npos ? kNotFound : Keep(function, name);
}

int cuFuncSetAttribute(const std::string*, int attribute, int value) {
  if (attribute == kMaxDynamicSharedSize) most_dynamic_bytes = value;
  return 0;
}

int cuLaunchKernel(const std::string* function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
                   unsigned, unsigned shared_bytes, void*, uint64_t** arguments, void**) {
  if (std::cmp_greater(shared_bytes, most_dynamic_bytes)) return kBadLaunch;
  if (shared_bytes > 0) std::fprintf(stderr, "with %u bytes: ", shared_bytes);
  std::fprintf(stderr, "launch %s %u %u\n", function->c_str(), blocks, threads);
  allocations.at(*arguments[1]) = allocations.at(*arguments[0]);
  return 0;
}

int cuEventCreate(void** event, unsigned) { return Keep(event, ""); }
int cuEventDestroy_v2(void*) { return 0; }
int cuEventRecord(void*, void*) { return 0; }
int cuEventSynchronize(void*) { return 0; }
int cuEventElapsedTime(float* milliseconds, void*, void*) {
  *milliseconds = 1;
  return 0;
}
}
