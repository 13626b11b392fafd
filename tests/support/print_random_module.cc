// Prints the module behind a property test's seed, so that a failure can be looked at with hlofuse.
#include <cstdint>
#include <iostream>

#include "absl/strings/numbers.h"

#include "hlofuse/hlo/printer.h"
#include "tests/support/random_module.h"

int main(int argc, char** argv) {
  uint32_t seed = 0;
  size_t operations = 0;
  const bool runnable = argc == 4 && argv[3] == std::string_view("runnable");
  if (argc != (runnable ? 4 : 3) || !absl::SimpleAtoi(argv[1], &seed) || !absl::SimpleAtoi(argv[2], &operations)) {
    std::cerr << "usage: random-module SEED OPERATIONS [runnable]\n";
    return 2;
  }
  std::cout << hlofuse::Print((runnable ? hlofuse::RunnableRandomModule : hlofuse::RandomModule)(seed, operations));
}
