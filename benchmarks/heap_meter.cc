#include "benchmarks/heap_meter.h"

#include <malloc.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace hlofuse {
namespace {

thread_local bool metering = false;
thread_local int64_t held = 0;
thread_local int64_t peak = 0;

void* Record(void* block) {
  if (block == nullptr) throw std::bad_alloc();
  if (metering) peak = std::max(peak, held += static_cast<int64_t>(malloc_usable_size(block)));
  return block;
}

void Release(void* block) {
  if (metering) held -= static_cast<int64_t>(malloc_usable_size(block));
  std::free(block);
}

}  // namespace

size_t PeakHeapGrowth(absl::FunctionRef<void()> work) {
  held = peak = 0;
  metering = true;
  work();
  metering = false;
  return static_cast<size_t>(peak);
}

}  // namespace hlofuse

void* operator new(size_t size) { return hlofuse::Record(std::malloc(size)); }
void* operator new(size_t size, std::align_val_t alignment) {
  return hlofuse::Record(memalign(static_cast<size_t>(alignment), size));
}
void operator delete(void* block) noexcept { hlofuse::Release(block); }
void operator delete(void* block, size_t) noexcept { hlofuse::Release(block); }
void operator delete(void* block, std::align_val_t) noexcept { hlofuse::Release(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { hlofuse::Release(block); }
