// The program runs for milliseconds, and would spend many of them on page faults. docs/architecture.md has the
// measurement that keeps this in the place of another allocator.
#pragma once

#include <string>

namespace hlofuse::cli {

// Asks the C library to keep freed memory, and the kernel for huge pages. Either may decline.
void TuneHeap(const std::string& input_path);

}  // namespace hlofuse::cli
