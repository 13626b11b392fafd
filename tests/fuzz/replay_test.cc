// Runs the fuzzers' targets without a fuzzer, on their seeds, the inputs that once broke one, and the tests' modules.
#include <filesystem>
#include <string>

#include "gtest/gtest.h"

#include "hlofuse/hlo/printer.h"
#include "tests/fuzz/mutate.h"
#include "tests/fuzz/targets.h"
#include "tests/support/modules.h"
#include "tests/support/random_module.h"

namespace hlofuse {
namespace {

// Runs the files whose names end so, and returns how many there were.
int Replay(std::string_view folder, std::string_view ending) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(SourcePath(folder))) {
    if (!entry.path().native().ends_with(ending)) continue;
    const std::string text = ReadText(entry.path());
    EXPECT_EQ(FuzzParsers(text), absl::OkStatus()) << entry.path();
    EXPECT_EQ(FuzzLaunchFiles(text), absl::OkStatus()) << entry.path();
    EXPECT_EQ(FuzzPlanning(text), absl::OkStatus()) << entry.path();
    ++count;
  }
  return count;
}

TEST(Fuzz, TheKeptInputsPass) { EXPECT_GT(Replay("tests/fuzz/inputs", ""), 0); }

TEST(Fuzz, TheTestsOwnModulesPass) { EXPECT_GT(Replay("tests", ".hlo"), 100); }

TEST(Fuzz, MutantsPassAndManyReachThePlanner) {
  constexpr uint32_t kMutants = 500;
  uint32_t changed_and_valid = 0;
  for (uint32_t seed = 0; seed < kMutants; ++seed) {
    const std::string original = Print(RandomModule(seed, 12));
    const std::string mutant = MutateHlo(original, seed);
    EXPECT_EQ(FuzzPlanning(mutant), absl::OkStatus()) << mutant;
    changed_and_valid += mutant != original && Parse(mutant).ok() ? 1 : 0;
  }
  EXPECT_GT(changed_and_valid, kMutants / 10);
}

}  // namespace
}  // namespace hlofuse
