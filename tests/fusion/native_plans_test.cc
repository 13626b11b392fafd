// What holds of every plan for our own emitters. The emitters' tests go on to run such plans.
#include <chrono>

#include "gmock/gmock.h"

#include "hlofuse/fusion/kernels.h"
#include "hlofuse/fusion/memory.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verifier.h"
#include "tests/support/modules.h"
#include "tests/support/plan_checks.h"
#include "tests/support/random_module.h"
#include "tests/support/sample_kernels.h"

namespace hlofuse {
namespace {

constexpr uint32_t kNativeSeeds = 300;
constexpr size_t kNativeOperations = 60;

size_t CountNativeKernels(const Module& module) { return ListKernels(module, NativeH100()).kernels.size(); }

void ExpectFaithfulAndMatched(const Module& before, const Module& after) {
  ASSERT_EQ(Verify(after), absl::OkStatus());
  EXPECT_THAT(FindChanges(before, after), testing::IsEmpty());
  // What is not marked as ours must be legal for XLA.
  EXPECT_THAT(FindIllegalFusions(after, H100().device()), testing::IsEmpty());
  for (const Kernel& each : ListKernels(after, NativeH100()).kernels)
    EXPECT_TRUE(each.verdict) << after[each.instruction].name() << ": " << each.verdict.Message();
}

TEST(NativePlans, ComputeTheSameInFewerKernelsAndCanBeFusedAgain) {
  size_t ours = 0;
  size_t xlas = 0;
  for (uint32_t seed = 0; seed < kNativeSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = RandomModule(seed, kNativeOperations);
    const Module fused = Fuse(module, NativeH100()).value();
    ExpectFaithfulAndMatched(module, fused);
    Module again = ParseOrThrow(Print(fused));
    EliminateDeadCode(again);
    const Module twice = Fuse(again, NativeH100()).value();
    ExpectFaithfulAndMatched(again, twice);
    EXPECT_LE(CountNativeKernels(twice), CountNativeKernels(fused));
    ours += CountNativeKernels(fused);
    xlas += CountNativeKernels(Fuse(module, H100()).value());
  }
  EXPECT_LT(3 * ours, 2 * xlas);
}

// The planner remembers what the matcher said of each structure, so this finds whatever its key leaves out.
TEST(NativePlans, EachKernelIsMatchedAgainAsItWasPlanned) {
  for (uint32_t seed = 0; seed < kNativeSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = RandomModule(seed, kNativeOperations);
    const Plan plan = PlanFusion(module, NativeH100()).value();
    const std::vector<Kernel> kernels = ListKernels(Apply(module, plan), NativeH100()).kernels;
    auto kernel = kernels.begin();
    for (const Group& group : plan.groups()) {
      // What no group holds, such as a bitcast's stored operand, is passed over.
      kernel = std::find_if(kernel, kernels.end(), [&](const Kernel& each) {
        return each.cost.time_ps == group.cost().time_ps && each.plan->block_count() == group.kernel().block_count();
      });
      ASSERT_NE(kernel++, kernels.end()) << module[group.roots().front()].name();
    }
  }
}

TEST(NativePlans, HorizontalMergesAddAtMostFivePercentToPeakMemory) {
  for (uint32_t seed = 0; seed < kNativeSeeds; ++seed) {
    const Module module = RandomModule(seed, kNativeOperations);
    EXPECT_LE(EstimatePeakMemoryBytes(Fuse(module, NativeH100()).value()),
              1.05 * EstimatePeakMemoryBytes(Fuse(module, NativeH100(), {.horizontal = false}).value()))
        << seed;
  }
}

TEST(NativePlans, APassedDeadlineLeavesALegalPlanWithNoMerge) {
  for (uint32_t seed = 0; seed < kNativeSeeds / 10; ++seed) {
    const Module module = RandomModule(seed, kNativeOperations);
    const Plan plan = PlanFusion(module, NativeH100(), {.deadline = std::chrono::steady_clock::now()}).value();
    EXPECT_TRUE(plan.hit_deadline());
    for (const Group& each : plan.groups()) EXPECT_EQ(each.roots().size(), 1);
    ExpectFaithfulAndMatched(module, Apply(module, plan));
  }
}

TEST(NativePlans, AKernelThatWouldSpillIsSplit) {
  EXPECT_EQ(CountNativeKernels(Fuse(ManyLiveValues(40), NativeH100()).value()), 1);
  const Module module = ManyLiveValues(400);
  const std::vector<Kernel> whole = ListKernels(Fuse(module, H100()).value(), NativeH100()).kernels;
  ASSERT_EQ(whole.size(), 1);
  EXPECT_GT(whole.front().registers_per_thread, kMaxRegistersPerThread);
  const Module split = Fuse(module, NativeH100()).value();
  ExpectFaithfulAndMatched(module, split);
  for (const Kernel& each : ListKernels(split, NativeH100()).kernels)
    EXPECT_LE(each.registers_per_thread, kMaxRegistersPerThread);
}

TEST(NativePlans, HundredsOfUpdatesTakeAFewLaunchesWithinTheLimitOnArguments) {
  constexpr int kTensors = 400;
  std::string text;
  std::string results;
  for (int i = 0; i < kTensors; ++i) {
    text += Concat("w", i, " = f32[", 10 + i, "] parameter(", 2 * i, ")\ng", i, " = f32[", 10 + i, "] parameter(",
                   2 * i + 1, ")\nn", i, " = subtract(w", i, ", g", i, ")\n");
    results += Concat(i == 0 ? "n" : ", n", i);
  }
  const Module fused = Fuse(ParseOrThrow(Concat(text, "ROOT t = tuple(", results, ")")), NativeH100()).value();
  const std::vector<Kernel> kernels = ListKernels(fused, NativeH100()).kernels;
  EXPECT_EQ(kernels.size(), 3);
  for (const Kernel& each : kernels) {
    const Instruction& fusion = fused[each.instruction];
    EXPECT_LE(8 * (fusion.operands().size() + fusion.shape().elements.size()), 4096);
  }
}

// An optimizer updates all first moments and then all second ones, so each gradient's two uses lie far apart.
TEST(NativePlans, PartsSideBySideHoldNoRegistersForEachOther) {
  const auto registers = [](int tensors) {
    std::string text;
    std::string results;
    for (int i = 0; i < tensors; ++i) text += Concat("g", i, " = f32[", 1024 * (i + 1), "] parameter(", i, ")\n");
    for (const char* op : {"negate", "abs"}) {
      for (int i = 0; i < tensors; ++i) {
        text += Concat(op, i, " = ", op, "(g", i, ")\n");
        results += Concat(results.empty() ? "" : ", ", op, i);
      }
    }
    const Module fused = Fuse(ParseOrThrow(Concat(text, "ROOT t = tuple(", results, ")")), NativeH100()).value();
    const std::vector<Kernel> kernels = ListKernels(fused, NativeH100()).kernels;
    EXPECT_EQ(kernels.size(), 1);
    return kernels.front().registers_per_thread;
  };
  EXPECT_LE(registers(100), 2 * registers(1));
}

}  // namespace
}  // namespace hlofuse
