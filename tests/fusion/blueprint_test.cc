// The verifier passes what the matcher makes, and finds each kind of damage.
#include "gmock/gmock.h"

#include "hlofuse/fusion/native/blueprint_text.h"
#include "hlofuse/fusion/native/blueprint_verifier.h"
#include "hlofuse/fusion/native/lower_group.h"
#include "tests/support/modules.h"
#include "tests/support/random_module.h"

namespace hlofuse::native {
namespace {

TEST(Blueprints, OfRandomModulesVerify) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    const Module module = seed % 3 == 0 ? RandomStencils(seed, 4) : RandomModule(seed, 60);
    const Module fused = Fuse(module, seed % 5 == 0 ? H100() : NativeH100()).value();
    EXPECT_EQ(PrintBlueprints(fused, H100().device()).status(), absl::OkStatus()) << seed;
  }
}

TEST(Blueprints, ThatAreDamagedAreRefused) {
  struct Case {
    const char* sample;
    void (*damage)(Blueprint&, std::vector<Stage>&);
    const char* message;
  };
  const Case kCases[] = {
      {"mixed_transposes", [](Blueprint&, auto& stages) { stages.back().waits = false; }, "with no barrier"},
      {"mixed_transposes", [](Blueprint&, auto& stages) { stages.front().writes.clear(); }, "before it is written"},
      {"mixed_transposes", [](Blueprint&, auto& stages) { stages.back().writes.clear(); }, "no stage writes"},
      {"mixed_transposes", [](Blueprint&, auto& stages) { stages.back().vector_width = 7; }, "straddle a row"},
      {"mixed_transposes", [](Blueprint&, auto& stages) { --stages.back().box.front().extent; }, "no tile covers"},
      {"mixed_transposes", [](Blueprint& all, auto&) { --all.parts.front().block_count; }, "no block takes"},
      {"mixed_transposes", [](Blueprint& all, auto& stages) { all.buffers[stages[0].writes[0]].at = 1 << 20; },
       "outside the shared memory"},
      {"mixed_transposes", [](Blueprint& all, auto& stages) { all.buffers[stages[1].writes[0]].at = 0; }, "overlaps"},
      {"softmax", [](Blueprint&, auto& stages) { stages.back().team_size *= 2; }, "another thread's registers"},
  };
  for (const auto& [sample, damage, message] : kCases) {
    const Module module = ParseOrThrow(ReadText(SourcePath("tests/fusion/native") / (std::string(sample) + ".hlo")));
    const Plan plan = PlanFusion(module, NativeH100()).value();
    KernelPlan kernel = LowerGroup(FindGroup(plan, plan.groups().front()).value()).value();
    ASSERT_EQ(VerifyBlueprint(kernel), absl::OkStatus());
    const auto damaged = std::make_shared<Lowering>(*kernel.lowering);
    damage(damaged->blueprint, damaged->blueprint.parts.front().stages);
    kernel.lowering = damaged;
    EXPECT_THAT(std::string(VerifyBlueprint(kernel).message()), testing::HasSubstr(message));
  }
}

}  // namespace
}  // namespace hlofuse::native
