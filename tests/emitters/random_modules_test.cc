// Whatever the planner accepts is emitted, and computes what the interpreter does. The modules are of integers, so that
// every bit must agree. `build/bin/random-module SEED 30 runnable` prints one.
#include <set>

#include "gmock/gmock.h"

#include "hlofuse/fusion/plan.h"
#include "tests/support/execution.h"
#include "tests/support/modules.h"
#include "tests/support/random_module.h"

namespace hlofuse {
namespace {

constexpr uint32_t kShards = 4;
constexpr uint32_t kSeedsOfShard = 12;
constexpr uint32_t kStencilsOfShard = 12;
constexpr size_t kRunnableOperations = 30;

// With few cores, small arrays are cut up as large ones are on a real device.
Device DeviceFor(uint32_t seed) {
  Device device = H100().device();
  if (seed % 3 == 0) device.core_count = 4;
  return device;
}

class RandomModules : public testing::TestWithParam<uint32_t> {};

TEST_P(RandomModules, KernelsMatchTheInterpreter) {
  for (uint32_t seed = GetParam() * kSeedsOfShard; seed < (GetParam() + 1) * kSeedsOfShard; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = RunnableRandomModule(seed, kRunnableOperations);
    const Device device = DeviceFor(seed);
    const Arrays arguments = RandomArguments(module, seed);
    const Arrays expected = Interpret(module, module.entry(), arguments).value();
    for (const Emitters emitters : {Emitters::kXla, Emitters::kNative}) {
      SCOPED_TRACE(emitters == Emitters::kXla ? "xla" : "native");
      const Module fused = Fuse(module, {device, emitters}).value();
      EXPECT_EQ(FirstDifference(expected, RunOnHost(fused, device, arguments, {.backwards = seed % 2 == 1})), "");
    }
  }
}

// A halo that is too small often leaves the values right. The host runner's check of each access shows it.
TEST_P(RandomModules, ChainedStencilsStayWithinTheirHalos) {
  for (uint32_t seed = GetParam() * kStencilsOfShard; seed < (GetParam() + 1) * kStencilsOfShard; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = RandomStencils(seed, 2 + seed % 3);
    const Device device = DeviceFor(seed);
    const Arrays arguments = RandomArguments(module, seed);
    const Module fused = Fuse(module, Target::Native(device)).value();
    EXPECT_EQ(FirstDifference(Interpret(module, module.entry(), arguments).value(),
                              RunOnHost(fused, device, arguments, {.backwards = seed % 2 == 1})),
              "");
  }
}

INSTANTIATE_TEST_SUITE_P(Emitters, RandomModules, testing::Range(0U, kShards));

TEST(RandomModules, StencilsOftenBecomeTiles) {
  int tiled = 0;
  for (uint32_t seed = 0; seed < kShards * kStencilsOfShard; ++seed) {
    const Module module = RandomStencils(seed, 2 + seed % 3);
    const Plan plan = PlanFusion(module, Target::Native(DeviceFor(seed))).value();
    for (const Group& group : plan.groups()) tiled += group.kernel().emitter() == Emitter::kTile ? 1 : 0;
  }
  EXPECT_GE(tiled, 12);
}

TEST(RandomModules, ReachEveryEmitter) {
  std::set<Emitter> seen;
  for (uint32_t seed = 0; seed < kShards * kSeedsOfShard; ++seed) {
    const Module module = RunnableRandomModule(seed, kRunnableOperations);
    const Plan plan = PlanFusion(module, Target::Native(DeviceFor(seed))).value();
    for (const Group& group : plan.groups()) {
      for (const KernelPart& each : group.kernel().parts) seen.insert(each.emitter);
    }
  }
  using enum Emitter;
  EXPECT_THAT(seen, testing::UnorderedElementsAre(kLoop, kReduction, kTranspose, kConcatenate, kInPlaceUpdate, kScatter,
                                                  kResident, kSpreadReduction, kTile));
}

}  // namespace
}  // namespace hlofuse
