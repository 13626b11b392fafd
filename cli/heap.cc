#include "cli/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <limits>

namespace hlofuse::cli {

void TuneHeap([[maybe_unused]] const std::string& input_path) {
#ifdef __GLIBC__
  constexpr uintmax_t kLeastReserveBytes = 32 << 20;
  constexpr uintmax_t kMostReserveBytes = 1 << 30;
  constexpr uintmax_t kHeapBytesPerInputByte = 24;  // More than planning any module has been seen to need.
  std::error_code unknown;
  const uintmax_t input_bytes = std::filesystem::file_size(input_path, unknown);
  const uintmax_t reserve =
      std::clamp(unknown ? 0 : kHeapBytesPerInputByte * input_bytes, kLeastReserveBytes, kMostReserveBytes);
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
  // This takes address space only, and the heap keeps it when it is freed.
  char* const old_end = static_cast<char*>(sbrk(0));
  void* volatile const block = std::malloc(reserve);
  std::free(block);
  char* const new_end = static_cast<char*>(sbrk(0));
  if (new_end <= old_end) return;
  madvise(old_end, static_cast<size_t>(new_end - old_end), MADV_HUGEPAGE);
  // The heap starts at a random place, and what lies before the first huge page would be faulted in page by page.
  constexpr uintptr_t kHugePageBytes = 2 << 20;
  [[maybe_unused]] static void* volatile const skipped =
      std::malloc(kHugePageBytes - reinterpret_cast<uintptr_t>(block) % kHugePageBytes);
#endif
}

}  // namespace hlofuse::cli
