// Loops, small dots, scans, scatters and top-k, in random modules of integers, so that every bit must agree with the
// interpreter. `build/bin/random-module SEED loop`, `rows`, `columns`, `segments` or `top-k` prints one.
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
TEST_P(RandomTakeovers, SegmentsMatchTheInterpreter) { Compare(RandomSegments, 4); }
TEST_P(RandomTakeovers, TopKMatchesAStableSort) { Compare(RandomTopK, 4); }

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

TEST(RandomTakeovers, ReachEveryKindOfStage) {
  std::string blueprints;
  for (uint32_t seed = 0; seed < kTakeoverShards * kTakeoversOfShard; ++seed) {
    for (const auto make : {RandomLoop, RandomRowWork, RandomSegments, RandomTopK})
      blueprints += native::PrintBlueprints(FusedThroughText(make(seed), seed), DeviceOfTakeover(seed)).value();
  }
  for (uint32_t seed = 0; seed < kTakeoverShards * 2; ++seed)
    blueprints +=
        native::PrintBlueprints(FusedThroughText(RandomColumnWork(seed), seed), DeviceOfTakeover(seed)).value();
  for (const char* each : {"a thread to a row: rows=[0-9]+ trips", "a thread to a row: rows=[0-9]+ while=active",
                           "a thread to a row: rows=[0-9]+ while=more", "each trip: rows=[0-9]+ trips",
                           "each trip: rows=[0-9]+ while=active", "each trip: rows=[0-9]+ while=more",
                           "each trip: rows=1 ", "window of result 3, over", "  scan ", "  bins at",
                           "segments: ", "blocks_per_row=1 ", "blocks_per_row=2 ", "tiles=2x[0-9]+\n"}) {
    EXPECT_TRUE(testing::Value(blueprints, testing::ContainsRegex(each))) << each;
  }
}

}  // namespace
}  // namespace hlofuse
