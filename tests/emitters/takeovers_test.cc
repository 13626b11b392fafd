// Loops, small dots, scans, scatters and top-k, in random modules of integers, so that every bit must agree with the
// interpreter. `build/bin/random-module SEED loop`, `rows`, `columns` or `top-k` prints one.
#include <set>
#include <string>

#include "gmock/gmock.h"

#include "hlofuse/fusion/native/blueprint_text.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/printer.h"
#include "tests/support/execution.h"
#include "tests/support/modules.h"
#include "tests/support/random_loops.h"

namespace hlofuse {
namespace {

constexpr uint32_t kTakeoverShards = 4;
constexpr uint32_t kTakeoversOfShard = 16;

// With few cores, small arrays are cut up as large ones are on a real device.
Device DeviceOfTakeover(uint32_t seed) {
  Device device = H100().device();
  if (seed % 2 == 0) device.core_count = 4;
  return device;
}

Module FusedThroughText(const Module& module, uint32_t seed) {
  return ParseOrThrow(Print(Fuse(module, Target::Native(DeviceOfTakeover(seed))).value()));
}

class RandomTakeovers : public testing::TestWithParam<uint32_t> {
 protected:
  static void Compare(Module (*make)(uint32_t), uint32_t count) {
    for (uint32_t seed = GetParam() * count; seed < (GetParam() + 1) * count; ++seed) {
      SCOPED_TRACE(seed);
      const Module module = make(seed);
      const Module fused = FusedThroughText(module, seed);
      // The runner takes no library call, and no loop of launches.
      const auto is_left = [](const Instruction& each) {
        return each.opcode() == Opcode::kWhile || each.opcode() == Opcode::kDot;
      };
      if (std::ranges::any_of(fused[fused.entry()].instructions, is_left)) continue;
      const Arrays arguments = RandomArguments(module, seed);
      EXPECT_EQ(FirstDifference(Interpret(module, module.entry(), arguments).value(),
                                RunOnHost(fused, DeviceOfTakeover(seed), arguments, {.backwards = seed % 4 > 1})),
                "");
    }
  }
};

TEST_P(RandomTakeovers, LoopsMatchTheInterpreter) { Compare(RandomLoop, kTakeoversOfShard); }
TEST_P(RandomTakeovers, RowWorkMatchesTheInterpreter) { Compare(RandomRowWork, kTakeoversOfShard); }
TEST_P(RandomTakeovers, ColumnWorkMatchesTheInterpreter) { Compare(RandomColumnWork, 2); }
TEST_P(RandomTakeovers, TopKMatchesAStableSort) { Compare(RandomTopK, 4); }

INSTANTIATE_TEST_SUITE_P(Emitters, RandomTakeovers, testing::Range(0U, kTakeoverShards));

TEST(RandomTakeovers, ReachEveryKindOfStage) {
  std::string blueprints;
  for (uint32_t seed = 0; seed < kTakeoverShards * kTakeoversOfShard; ++seed) {
    for (const auto make : {RandomLoop, RandomRowWork, RandomTopK})
      blueprints += native::PrintBlueprints(FusedThroughText(make(seed), seed), DeviceOfTakeover(seed)).value();
  }
  for (uint32_t seed = 0; seed < kTakeoverShards * 2; ++seed)
    blueprints +=
        native::PrintBlueprints(FusedThroughText(RandomColumnWork(seed), seed), DeviceOfTakeover(seed)).value();
  for (const char* each : {"a thread to a row: rows=[0-9]+ trips", "a thread to a row: rows=[0-9]+ while=active",
                           "a thread to a row: rows=[0-9]+ while=more", "each trip: rows=[0-9]+ trips",
                           "each trip: rows=[0-9]+ while=active", "each trip: rows=[0-9]+ while=more",
                           "each trip: rows=1 ", "window of result 3, over", "  scan ", "  bins at",
                           "blocks_per_row=1 ", "blocks_per_row=2 ", "tiles=2x[0-9]+\n"}) {
    EXPECT_TRUE(testing::Value(blueprints, testing::ContainsRegex(each))) << each;
  }
}

}  // namespace
}  // namespace hlofuse
