// Loops, small dots, scans, scatters and top-k, in random modules of integers, so that every bit must agree with the
// interpreter. `build/bin/random-module SEED KIND` prints one.
#include <set>
#include <string>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"

#include "hlofuse/fusion/native/blueprint_text.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/printer.h"
#include "tests/support/execution.h"
#include "tests/support/modules.h"
#include "tests/support/random_loops.h"
#include "tests/support/random_patterns.h"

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
TEST_P(RandomTakeovers, StridedLoopsMatchTheInterpreter) { Compare(RandomStridedLoop, kTakeoversOfShard); }
TEST_P(RandomTakeovers, RowWorkMatchesTheInterpreter) { Compare(RandomRowWork, kTakeoversOfShard); }
TEST_P(RandomTakeovers, ColumnWorkMatchesTheInterpreter) { Compare(RandomColumnWork, 2); }
TEST_P(RandomTakeovers, SegmentsMatchTheInterpreter) { Compare(RandomSegments, 4); }
TEST_P(RandomTakeovers, LongScansMatchTheInterpreter) { Compare(RandomScanTree, 2); }
TEST_P(RandomTakeovers, PairsMatchTheInterpreter) { Compare(RandomPairs, 2); }
TEST_P(RandomTakeovers, TopKMatchesAStableSort) { Compare(RandomTopK, kTakeoversOfShard); }

INSTANTIATE_TEST_SUITE_P(Emitters, RandomTakeovers, testing::Range(0U, kTakeoverShards));

TEST(Takeovers, ALoopMayKeepItsStateInDynamicSharedMemory) {
  const Module module = ParseOrThrow(R"(
    combine {
      a = s32[] parameter(0)
      b = s32[] parameter(1)
      ROOT c = add(a, b)
    }
    test {
      state = (s32[], s32[8192]) parameter(0)
      i = get-tuple-element(state), index=0
      end = s32[] constant(9)
      ROOT more = compare(i, end), direction=LT
    }
    trip {
      state = (s32[], s32[8192]) parameter(0)
      i = get-tuple-element(state), index=0
      h = get-tuple-element(state), index=1
      zero = s32[] constant(0)
      one = s32[] constant(1)
      total = reduce(h, zero), dimensions={0}, to_apply=combine
      totals = s32[8192] broadcast(total), dimensions={}
      ROOT all = tuple(add(i, one), xor(h, totals))
    }
    ENTRY main {
      start = s32[8192] parameter(0)
      zero = s32[] constant(0)
      loop = while(tuple(zero, start)), condition=test, body=trip
      ROOT last = get-tuple-element(loop), index=1
    })");
  Device device = H100().device();
  device.shared_memory_per_block_bytes = device.shared_memory_per_block_opt_in_bytes;
  const Arrays arguments = RandomArguments(module, 0);
  // The runner would refuse a loop of launches.
  const Arrays found = RunOnHost(Fuse(module, Target::Native(device)).value(), device, arguments, {}, 1, true);
  EXPECT_EQ(FirstDifference(Interpret(module, module.entry(), arguments).value(), found), "");
}

// Each edit leaves a valid module that is no running total, and must be computed as it stands.
TEST(Takeovers, OnlyATrueTreeOfWindowsIsOneScan) {
  const std::string tree = Print(RandomScanTree(0));
  const auto is_one_scan = [](const std::string& text) {
    const std::string blueprints =
        native::PrintBlueprints(FusedThroughText(ParseOrThrow(text), 1), DeviceOfTakeover(1)).value();
    return blueprints.find("scan across blocks") != std::string::npos;
  };
  EXPECT_TRUE(is_one_scan(tree));
  for (const auto& [from, to] : {std::pair("[15:16]", "[14:15]"),
                                 {"x1_-1", "x2_-2"},
                                 {"x1_-1", "x0_0"},
                                 {"x15_0", "x14_1"},
                                 {"x15_0", "x0_15"},
                                 {"constant(0)", "constant(1)"}})
    EXPECT_FALSE(is_one_scan(absl::StrReplaceAll(tree, {{from, to}}))) << to;
}

TEST(Takeovers, ALongScanLeavesItsCountersReadyForTheNextLaunch) {
  const Module module = RandomScanTree(0);
  const Arrays arguments = RandomArguments(module, 0);
  EXPECT_EQ(FirstDifference(Interpret(module, module.entry(), arguments).value(),
                            RunOnHost(FusedThroughText(module, 1), DeviceOfTakeover(1), arguments, {}, 2)),
            "");
}

// Backwards, no block finds a total that it needs, and each must work them out.
TEST(Takeovers, ALongScanOfFloatsGivesTheSameBitsInAnyOrderOfBlocks) {
  for (uint32_t seed = 0; seed < kTakeoverShards * 2; ++seed) {
    const Module module =
        ParseOrThrow(absl::StrReplaceAll(Print(RandomScanTree(seed)), {{"s32", "f32"}, {"xor(", "subtract("}}));
    const Module fused = FusedThroughText(module, 1);
    const Arrays arguments = RandomArguments(module, seed);
    EXPECT_EQ(FirstDifference(RunOnHost(fused, DeviceOfTakeover(1), arguments),
                              RunOnHost(fused, DeviceOfTakeover(1), arguments, {.backwards = true})),
              "")
        << seed;
  }
}

TEST(RandomTakeovers, PairsAreVisitedOnceWhereCoresAreFew) {
  for (uint32_t seed = 0; seed < kTakeoverShards * 2; seed += 2)
    EXPECT_THAT(native::PrintBlueprints(RandomPairs(seed), DeviceOfTakeover(seed)).value(),
                testing::HasSubstr("all pairs: "));
}

TEST(RandomTakeovers, ReachEveryKindOfStage) {
  std::string blueprints;
  for (uint32_t seed = 0; seed < kTakeoverShards * kTakeoversOfShard; ++seed) {
    for (const auto make : {RandomLoop, RandomStridedLoop, RandomRowWork, RandomSegments, RandomTopK})
      blueprints += native::PrintBlueprints(FusedThroughText(make(seed), seed), DeviceOfTakeover(seed)).value();
  }
  for (uint32_t seed = 0; seed < kTakeoverShards * 2; ++seed) {
    for (const auto make : {RandomColumnWork, RandomScanTree})
      blueprints += native::PrintBlueprints(FusedThroughText(make(seed), seed), DeviceOfTakeover(seed)).value();
  }
  for (const char* each :
       {"a thread to a row: rows=[0-9]+ trips", "a thread to a row: rows=[0-9]+ while=active",
        "a thread to a row: rows=[0-9]+ while=more", "each trip: rows=[0-9]+ trips",
        "each trip: rows=[0-9]+ while=active", "each trip: rows=[0-9]+ while=more", "each trip: rows=1 ",
        "registers, runs of 1", "registers, runs of 2", "window of result 3, over", "  scan ", "  bins at",
        "segments: ", "scan across blocks: .* tiles_of_row=33 ", "first=[0-9]+ rows=[0-9x]+ blocks_per_row=1 ",
        "last=[0-9]+ rows=[0-9x]+ blocks_per_row=2 ", "first=[0-9]+ rows=[0-9x]+ team=32 ",
        "last=[0-9]+ rows=[0-9x]+ team=2 ", "tiles=2x[0-9]+\n"}) {
    EXPECT_TRUE(testing::Value(blueprints, testing::ContainsRegex(each))) << each;
  }
}

}  // namespace
}  // namespace hlofuse
