#include "hlofuse/emitters/group.h"

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"

#include "hlofuse/emitters/emit.h"
#include "tests/support/modules.h"
#include "tests/support/random_module.h"

namespace hlofuse {
namespace {

// The other tests run the kernels of fused modules, so it is enough that these are the same.
TEST(EmitGroup, GivesTheKernelOfTheAppliedPlan) {
  size_t compared = 0;
  for (uint32_t seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = RunnableRandomModule(seed, 20);
    const Plan plan = PlanFusion(module, NativeH100()).value();
    const launch::Program program = Emit(Apply(module, plan), H100().device()).value();
    for (const Group& group : plan.groups()) {
      const GroupKernel own = EmitGroup(plan, group).value();
      const auto same = std::ranges::find_if(program.manifest.kernels, [&](const launch::KernelEntry& each) {
        return absl::StrReplaceAll(program.files.at(each.file), {{each.symbol, own.symbol}}) == own.ptx;
      });
      ASSERT_NE(same, program.manifest.kernels.end()) << module[group.roots().front()].name();
      EXPECT_EQ(std::tuple(own.block_count, own.threads_per_block, own.scratch_bytes, own.in_place.size()),
                std::tuple(same->blocks, same->threads, same->scratch_bytes, same->result_count));
      for (const launch::InPlace& each : same->in_place) EXPECT_EQ(own.in_place[each.result], each.input);
      ++compared;
    }
  }
  EXPECT_GE(compared, 10);
}

TEST(EmitGroup, NamesADeviceThatItDoesNotServe) {
  const Module module = ParseOrThrow("x = f32[4] parameter(0) y = negate(x)");
  const Plan plan = PlanFusion(module, Target::Native(FindDevice("mi300x").value())).value();
  EXPECT_THAT(std::string(EmitGroup(plan, plan.groups().front()).status().message()), testing::HasSubstr("mi300x"));
}

}  // namespace
}  // namespace hlofuse
