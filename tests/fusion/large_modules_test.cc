// Depth, width and threads. How long these take is for the benchmarks to say.
#include <string>
#include <vector>

#include "gmock/gmock.h"

#include "hlofuse/fusion/kernels.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/fusion/planner/plan_details.h"
#include "hlofuse/fusion/prepare.h"
#include "hlofuse/hlo/builder.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verifier.h"
#include "tests/support/modules.h"

namespace hlofuse {
namespace {

size_t CountKernels(const Module& module) { return ListKernels(module, H100()).kernels.size(); }

// Each level has two ops, and calls the one below it `calls` times.
Module NestedCalls(int depth, int calls) {
  Builder b("nested");
  const Shape& shape = b.Array(ElementType::kF32, {64});
  ComputationId below;
  for (int level = 0; level < depth; ++level) {
    b.BeginComputation("level");
    InstructionId value = b.Elementwise(Opcode::kNegate, {b.Elementwise(Opcode::kTanh, {b.Parameter(shape)})});
    for (int i = 0; below && i < calls; ++i)
      value = b.Add(Opcode::kCall, nullptr, {value}, {b.Callees(AttributeKey::kToApply, {below})});
    below = b.EndComputation(value);
  }
  const InstructionId root =
      b.Add(Opcode::kCall, nullptr, {b.Parameter(shape)}, {b.Callees(AttributeKey::kToApply, {below})});
  return std::move(b).Build(root).value();
}

TEST(LargeModules, DeepCallsAreFusedWhereTheyAreOrInlined) {
  Module module = NestedCalls(30'000, 1);
  EXPECT_EQ(CountKernels(Fuse(module, H100()).value()), 30'000);
  ASSERT_EQ(Prepare(module, H100()), absl::OkStatus());
  // The one chain is cut only by the limit on code size.
  EXPECT_EQ(CountKernels(Fuse(module, H100()).value()), 7);
}

TEST(LargeModules, DeepCallsAreOutlinedAgain) {
  Module module = NestedCalls(30'000, 1);
  ASSERT_EQ(InlineCalls(module), absl::OkStatus());
  EXPECT_TRUE(OutlineCalls(module).empty());
  EXPECT_EQ(Verify(module), absl::OkStatus());
  EXPECT_EQ(module.computations().size(), 30'001);
}

TEST(LargeModules, CallsThatDoubleAtEachLevelAreRefused) {
  Module module = NestedCalls(60, 2);
  EXPECT_THAT(std::string(InlineCalls(module).message()), testing::HasSubstr("limit of 20000000"));
}

TEST(LargeModules, TooManyInstructionsDoNotVerify) {
  Builder b("long");
  InstructionId last;
  for (int i = 0; i < 1000; ++i) last = b.Tuple({});
  Module module = std::move(b).Build(last).value();
  const Computation shared = module[module.entry()];
  for (int i = 0; i < 20'000; ++i) module.Add(shared);
  EXPECT_THAT(std::string(Verify(module).message()), testing::HasSubstr("limit of 20000000"));
}

TEST(LargeModules, AWideConcatenateIsSplitAndFused) {
  Builder b("wide");
  std::vector<InstructionId> parts(20'000);
  for (InstructionId& each : parts)
    each = b.Elementwise(Opcode::kNegate, {b.Parameter(b.Array(ElementType::kF32, {64}))});
  const InstructionId root = b.Concatenate(parts, 0);
  const Module fused = Fuse(std::move(b).Build(root).value(), H100()).value();
  EXPECT_EQ(Verify(fused), absl::OkStatus());
  EXPECT_LT(CountKernels(fused), 200);
  for (const Kernel& each : ListKernels(fused, H100()).kernels) EXPECT_TRUE(each.verdict) << each.verdict.Message();
}

TEST(LargeModules, TheOutputIsTheSameOnAnyNumberOfThreads) {
  const Module module = NestedCalls(3000, 1);
  const std::string expected = Print(Fuse(module, H100()).value());
  for (const int threads : {0, 1, 2, 5}) {
    const Plan plan = PlanFusion(module, H100(), {.threads = threads}).value();
    EXPECT_EQ(plan.details().shards.size(), std::max(threads, 1));
    EXPECT_TRUE(Print(Apply(module, plan)) == expected) << threads;
  }
}

// Each level is used by the entry before the next, so none is ever reached through more than one new level.
TEST(LargeModules, CombinersThatNestDeeplyStayOutsideKernels) {
  constexpr int kLevels = 100;
  for (const char* op : {"map", "call"}) {
    const std::string start = " { a = f32[] parameter(0) b = f32[] parameter(1) ROOT r = f32[] ";
    std::string text = Concat("c0", start, "add(a, b) }\n");
    std::string entry = "ENTRY main { v0 = f32[] parameter(0)\n";
    for (int level = 1; level <= kLevels; ++level) {
      text += Concat("c", level, start, op, "(a, b), to_apply=c", level - 1, " }\n");
      entry += Concat("v", level, " = f32[] map(v", level - 1, ", v0), to_apply=c", level, "\n");
    }
    const Module module = ParseOrThrow(Concat(text, entry, "}"));
    const KernelList list = ListKernels(module, NativeH100());
    ASSERT_EQ(list.kernels.size(), kLevels);
    for (size_t at = 0; at < list.kernels.size(); ++at)
      EXPECT_EQ(static_cast<bool>(list.kernels[at].verdict), at + 2 <= 8) << op << at;
  }
}

}  // namespace
}  // namespace hlofuse
