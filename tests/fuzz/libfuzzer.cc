// libFuzzer's entry points, for the target that HLOFUSE_FUZZ_TARGET names.
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "tests/fuzz/mutate.h"
#include "tests/fuzz/targets.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most_bytes);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::Status status = hlofuse::HLOFUSE_FUZZ_TARGET(std::string(data, data + size));
  if (status.ok()) return 0;
  std::fprintf(stderr, "%s\n", status.ToString().c_str());
  std::abort();
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most_bytes, unsigned seed) {
  if (seed % 100 < HLOFUSE_BYTE_EDIT_PERCENT) return LLVMFuzzerMutate(data, size, most_bytes);
  return hlofuse::MutateHlo(std::string(data, data + size), seed).copy(reinterpret_cast<char*>(data), most_bytes);
}
