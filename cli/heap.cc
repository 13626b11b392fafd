#include "cli/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace hlofuse::cli {

void TuneHeap() {
#ifdef __GLIBC__
  constexpr int kReserveBytes = 256 << 20;  // Address space only, until it is touched.
  constexpr int kLargestFromHeap = 16 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargestFromHeap);
  mallopt(M_TRIM_THRESHOLD, 2 * kReserveBytes);
  mallopt(M_TOP_PAD, kReserveBytes);
  char* const old_end = static_cast<char*>(sbrk(0));
  void* volatile const block = std::malloc(kLargestFromHeap / 2);  // Makes the heap grow now.
  std::free(block);
  char* const new_end = static_cast<char*>(sbrk(0));
  if (new_end > old_end) madvise(old_end, static_cast<size_t>(new_end - old_end), MADV_HUGEPAGE);
#endif
}

}  // namespace hlofuse::cli
