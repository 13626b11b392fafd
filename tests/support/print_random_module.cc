// Prints the module behind a property test's seed, so that a failure can be looked at with hlofuse.
#include <algorithm>
#include <cstdint>
#include <iostream>
#include <map>
#include <set>
#include <string_view>

#include "absl/strings/numbers.h"

#include "hlofuse/hlo/printer.h"
#include "tests/support/random_fusions.h"
#include "tests/support/random_loops.h"
#include "tests/support/random_module.h"
#include "tests/support/random_patterns.h"
#include "tests/support/random_schedule.h"

int main(int argc, char** argv) {
  uint32_t seed = 0;
  size_t operations = 0;
  const std::map<std::string_view, hlofuse::Module (*)(uint32_t)> kinds = {
      {"schedule", hlofuse::RandomSchedule},
      {"loop", hlofuse::RandomLoop},
      {"scheduled-loop", hlofuse::RandomScheduledLoop},
      {"scheduled-top-k", hlofuse::RandomScheduledTopK},
      {"strided-loop", hlofuse::RandomStridedLoop},
      {"rows", hlofuse::RandomRowWork},
      {"columns", hlofuse::RandomColumnWork},
      {"segments", hlofuse::RandomSegments},
      {"scan", hlofuse::RandomScanTree},
      {"pairs", hlofuse::RandomPairs},
      {"top-k", hlofuse::RandomTopK}};
  if (argc == 3 && kinds.contains(argv[2]) && absl::SimpleAtoi(argv[1], &seed)) {
    std::cout << hlofuse::Print(kinds.at(argv[2])(seed));
    return 0;
  }
  std::set<std::string_view> words(argv + std::min(argc, 3), argv + argc);
  const bool runnable = words.erase("runnable") > 0;
  const bool stencils = words.erase("stencils") > 0;
  const bool with_fusions = words.erase("fusions") > 0;
  if (argc < 3 || !words.empty() || !absl::SimpleAtoi(argv[1], &seed) || !absl::SimpleAtoi(argv[2], &operations)) {
    std::cerr << "usage: random-module SEED OPERATIONS [runnable|stencils] [fusions]\n"
                 "       random-module SEED schedule|loop|scheduled-loop|rows|columns|segments|scan|pairs|top-k|"
                 "scheduled-top-k|strided-loop\n";
    return 2;
  }
  const auto generate = stencils   ? hlofuse::RandomStencils
                        : runnable ? hlofuse::RunnableRandomModule
                                   : hlofuse::RandomModule;
  const hlofuse::Module module = generate(seed, operations);
  std::cout << hlofuse::Print(with_fusions ? hlofuse::WithRandomFusions(module, seed) : module);
}
