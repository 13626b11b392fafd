// The program runs for milliseconds, and would spend a quarter of them on page faults.
#pragma once

#include <string>

namespace hlofuse::cli {

// Asks the C library to keep freed memory, and the kernel for huge pages. Either may decline.
void TuneHeap(const std::string& input_path);

}  // namespace hlofuse::cli
