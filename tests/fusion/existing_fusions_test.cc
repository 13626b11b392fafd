// Planning goes on from the fusions that a module holds, whatever their form.
#include "gmock/gmock.h"

#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/verifier.h"
#include "tests/fuzz/targets.h"
#include "tests/support/modules.h"
#include "tests/support/plan_checks.h"
#include "tests/support/random_fusions.h"
#include "tests/support/random_module.h"

namespace hlofuse {
namespace {

Module ModuleWithFusions(uint32_t seed, size_t operations) {
  Module module = WithRandomFusions(RandomModule(seed, operations), seed);
  return seed % 8 == 0 ? WithRandomFusions(std::move(module), seed + 1) : module;
}

TEST(ExistingFusions, PlansComputeTheSame) {
  for (uint32_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = ModuleWithFusions(seed, 30);
    ASSERT_EQ(Verify(module), absl::OkStatus());
    ASSERT_THAT(FindChanges(RandomModule(seed, 30), module), testing::IsEmpty());
    for (const Target& target : {H100(), NativeH100()}) {
      for (const Module& fused : {Apply(module, PlanFusion(module, target).value()), Fuse(module, target).value()}) {
        ASSERT_EQ(Verify(fused), absl::OkStatus()) << Print(module);
        EXPECT_THAT(FindChanges(module, fused), testing::IsEmpty());
      }
    }
  }
}

TEST(ExistingFusions, EveryStepTakesThem) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const std::string text = Print(ModuleWithFusions(seed, 20));
    EXPECT_EQ(FuzzPlanning(text), absl::OkStatus()) << text;
  }
}

}  // namespace
}  // namespace hlofuse
