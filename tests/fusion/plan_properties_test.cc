// What holds of every plan. `build/bin/random-module SEED 60` prints the module of a failing seed.
#include <set>
#include <string>
#include <thread>

#include "gmock/gmock.h"

#include "hlofuse/fusion/backend.h"
#include "hlofuse/fusion/fusibility.h"
#include "hlofuse/fusion/kernels.h"
#include "hlofuse/fusion/memory.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/verifier.h"
#include "tests/support/modules.h"
#include "tests/support/plan_checks.h"
#include "tests/support/random_module.h"

namespace hlofuse {
namespace {

constexpr uint32_t kPlanSeeds = 400;
constexpr size_t kPlanOperations = 60;

// The verifier rejects an instruction that comes before one that it needs, and so any cycle.
void ExpectFaithfulAndLegal(const Module& before, const Module& after) {
  ASSERT_EQ(Verify(after), absl::OkStatus());
  EXPECT_THAT(FindChanges(before, after), testing::IsEmpty());
  EXPECT_THAT(FindIllegalFusions(after, H100().device()), testing::IsEmpty());
}

TEST(PlanProperties, PlansAreAcyclicLegalAndComputeTheSame) {
  for (uint32_t seed = 0; seed < kPlanSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = RandomModule(seed, kPlanOperations);
    const Module fused = Fuse(module, H100()).value();
    ExpectFaithfulAndLegal(module, fused);
    ExpectFaithfulAndLegal(module, Apply(module, PlanFusion(module, H100()).value()));
    Module again = ParseOrThrow(Print(fused));
    EliminateDeadCode(again);  // What only a control edge kept is dead once the edge is inside a fusion.
    ExpectFaithfulAndLegal(again, Fuse(again, H100()).value());
  }
}

TEST(PlanProperties, ForcedPairsStayLegalAndForbiddenPairsStayApart) {
  size_t changed_by_force = 0;
  for (uint32_t seed = 0; seed < kPlanSeeds / 2; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = RandomModule(seed, kPlanOperations);
    const Plan free = PlanFusion(module, H100()).value();
    const auto name = [&](InstructionRef ref) { return std::string(module[ref].name()); };
    const auto is_op = [&](InstructionRef ref) { return Category(module[ref].opcode()) == OpCategory::kElementwise; };
    PlanOptions forcing;
    PlanOptions forbidding;
    for (const Group& each : free.groups().first(std::min(free.groups().size(), kMaxConstraints))) {
      const InstructionRef root = each.roots().back();
      if (!each.inputs().empty()) forcing.forced.push_back({{name(each.inputs().back())}, {name(root)}});
      const auto first = std::ranges::find_if(each.members(), is_op);
      if (is_op(root) && *first != root) forbidding.forbidden.push_back({{name(*first)}, {name(root)}});
    }
    const Plan forced = PlanFusion(module, H100(), forcing).value();
    ExpectFaithfulAndLegal(module, Apply(module, forced));
    changed_by_force += Print(Apply(module, forced)) != Print(Apply(module, free)) ? 1 : 0;

    const Plan apart = PlanFusion(module, H100(), forbidding).value();
    ExpectFaithfulAndLegal(module, Apply(module, apart));
    for (const Group& group : apart.groups()) {
      std::set<std::string> members;
      for (const InstructionRef each : group.members()) members.insert(name(each));
      for (const NamedPair& pair : forbidding.forbidden)
        EXPECT_FALSE(members.contains(pair.first.front()) && members.contains(pair.second.front()));
    }
  }
  EXPECT_GT(changed_by_force, 0);
  const PlanOptions too_many{.forbidden = std::vector<NamedPair>(kMaxConstraints + 1)};
  EXPECT_FALSE(PlanFusion(RandomModule(0, 5), H100(), too_many).ok());
}

TEST(PlanProperties, EachKernelIsMatchedAgainAsItWasPlanned) {
  // A backend's time stands in a list of kernels, and this one's is that of the model which plans.
  const Backend as_planned{
      .time_us = [](const GroupView&, const KernelPlan&, const Cost& own) { return own.time_us(); }};
  const Target listing = Target::Custom(H100().device(), as_planned);
  std::set<Emitter> seen;
  for (uint32_t seed = 0; seed < kPlanSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = RandomModule(seed, kPlanOperations);
    const Plan plan = PlanFusion(module, H100()).value();
    const Module fused = Apply(module, plan);
    KernelList list = ListKernels(fused, listing);
    std::set<std::string_view> bare_groups;
    for (const Group& each : plan.groups()) {
      if (each.members().size() == 1) bare_groups.insert(module[each.members().front()].name());
    }
    std::erase_if(list.kernels, [&](const Kernel& each) {
      return fused[each.instruction].opcode() != Opcode::kFusion &&
             !bare_groups.contains(fused[each.instruction].name());
    });
    ASSERT_EQ(list.kernels.size(), plan.groups().size());
    for (size_t i = 0; i < list.kernels.size(); ++i) {
      const Kernel& kernel = list.kernels[i];
      const Group& group = plan.groups()[i];
      ASSERT_TRUE(kernel.verdict) << kernel.verdict.Message();
      EXPECT_EQ(kernel.emitter, group.kernel().emitter());
      // The planner looks through a broadcast even where it is also an output, and so counts its reads apart.
      if (std::ranges::none_of(group.roots(),
                               [&](InstructionRef root) { return module[root].opcode() == Opcode::kBroadcast; })) {
        EXPECT_NEAR(kernel.cost.time_us(), group.cost().time_us(), 1e-3 * group.cost().time_us());
      }
      EXPECT_EQ(GetEmitterFusionKind({fused, kernel.instruction}, H100().device()),
                kernel.emitter == Emitter::kInPlaceUpdate ? Emitter::kLoop : kernel.emitter);
      seen.insert(kernel.emitter);
    }
  }
  EXPECT_EQ(seen.size(), 6) << "the random modules should reach every emitter";
}

TEST(PlanProperties, FusingAgainAddsNoKernel) {
  for (uint32_t seed = 0; seed < kPlanSeeds; ++seed) {
    const Module once = Fuse(RandomModule(seed, kPlanOperations), H100()).value();
    EXPECT_LE(ListKernels(Fuse(once, H100()).value(), H100()).kernels.size(), ListKernels(once, H100()).kernels.size())
        << seed;
  }
}

TEST(PlanProperties, NamesAreUniqueInTheWholeModule) {
  const Module fused = Fuse(Fuse(RandomModule(1, 2000), H100()).value(), H100()).value();
  std::set<std::string_view> names;
  for (const ComputationId id : fused.computations()) {
    EXPECT_TRUE(names.insert(fused[id].name).second) << fused[id].name;
    for (const Instruction& each : fused[id].instructions) EXPECT_TRUE(names.insert(each.name()).second) << each.name();
  }
}

TEST(PlanProperties, PlanningLeavesTheModuleAloneAndRepeatsItself) {
  const Module module = RandomModule(2, 2000);
  const std::string before = Print(module);
  std::string from_thread;
  std::thread other([&] { from_thread = Print(Fuse(module, H100()).value()); });
  const std::string from_here = Print(Fuse(module, H100()).value());
  other.join();
  EXPECT_EQ(from_here, from_thread);
  EXPECT_EQ(from_here, Print(Fuse(ParseOrThrow(before), H100()).value()));
  EXPECT_EQ(Print(module), before);
}

TEST(PlanProperties, HorizontalMergesAddAtMostFivePercentToPeakMemory) {
  size_t saved_launches = 0;
  for (uint32_t seed = 0; seed < kPlanSeeds; ++seed) {
    const Module module = RandomModule(seed, kPlanOperations);
    const Module with = Fuse(module, H100()).value();
    const Module without = Fuse(module, H100(), {.horizontal = false}).value();
    EXPECT_LE(EstimatePeakMemoryBytes(with), 1.05 * EstimatePeakMemoryBytes(without)) << seed;
    saved_launches += ListKernels(without, H100()).kernels.size() - ListKernels(with, H100()).kernels.size();
  }
  EXPECT_GT(saved_launches, kPlanSeeds / 2);
}

TEST(PlanProperties, DefusingGivesBackTheSameValuesWithNoFusion) {
  for (uint32_t seed = 0; seed < kPlanSeeds; ++seed) {
    Module module = Fuse(RandomModule(seed, kPlanOperations), H100()).value();
    EliminateDeadCode(module);
    const Module fused = module;
    ASSERT_EQ(Defuse(module), absl::OkStatus());
    ASSERT_EQ(Verify(module), absl::OkStatus()) << seed;
    EXPECT_THAT(FindChanges(fused, module), testing::IsEmpty()) << seed;
    EXPECT_EQ(std::ranges::count(module[module.entry()].instructions, Opcode::kFusion, &Instruction::opcode), 0);
  }
}

TEST(PlanProperties, TheExampleModelsFuseLegally) {
  for (const auto& entry : std::filesystem::directory_iterator(SourcePath("examples"))) {
    if (entry.path().extension() != ".hlo") continue;
    SCOPED_TRACE(entry.path());
    const Module module = ParseOrThrow(ReadText(entry.path()));
    const Module fused = Fuse(module, H100()).value();
    ExpectFaithfulAndLegal(module, fused);
    EXPECT_LT(2 * ListKernels(fused, H100()).kernels.size(), ListKernels(module, H100()).kernels.size());
  }
}

TEST(PlanProperties, AnIncompleteDeviceIsAnError) {
  EXPECT_EQ(PlanFusion(RandomModule(0, 5), Target::Xla({})).status().code(), absl::StatusCode::kInvalidArgument);
}

}  // namespace
}  // namespace hlofuse
