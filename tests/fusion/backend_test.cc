// What a backend can change in the planner, and that no answer of its makes a plan wrong.
#include "hlofuse/fusion/backend.h"

#include <chrono>
#include <limits>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"

#include "hlofuse/fusion/explain.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/fusion/prepare.h"
#include "hlofuse/hlo/builder.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verifier.h"
#include "tests/support/modules.h"
#include "tests/support/plan_checks.h"
#include "tests/support/random_module.h"

namespace hlofuse {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kDenseLayer = R"(
  x = f32[512,512] parameter(0)
  w = f32[512,512] parameter(1)
  n = negate(x)
  d = dot(n, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  e = exponential(d)
  ROOT t = tanh(e))";

constexpr const char* kNormalize = R"(
  sum {
    a = f32[] parameter(0)
    b = f32[] parameter(1)
    ROOT s = add(a, b)
  }
  ENTRY main {
    x = f32[1024,1024] parameter(0)
    zero = f32[] constant(0)
    r = reduce(x, zero), dimensions={1}, to_apply=sum
    wide = f32[1024,1024] broadcast(r), dimensions={0}
    ROOT q = divide(x, wide)
  })";

constexpr LaunchShape kWideLaunch{.block_count = 1024, .threads_per_block = 128};

Target H100With(Backend backend, Emitters beneath = Emitters::kXla) {
  return Target::Custom(H100().device(), std::move(backend), beneath);
}

std::optional<double> DotFlops(InstructionView op) {
  return op->opcode() == Opcode::kDot ? std::optional(1e8) : std::nullopt;
}

std::optional<LaunchShape> MatchAnything(const GroupView&) { return kWideLaunch; }

std::optional<LaunchShape> MatchDotFirst(const GroupView& group) {
  const InstructionView first = group.members().front();
  if (first->opcode() != Opcode::kDot) return std::nullopt;
  return LaunchShape{.hero = first.ref(), .block_count = 1024, .threads_per_block = 128};
}

// Each launch as "emitter: members", and each op outside the groups by its name.
std::vector<std::string> DescribeSteps(const char* text, Backend backend, const PlanOptions& options = {},
                                       Emitters beneath = Emitters::kXla) {
  const Module module = ParseOrThrow(text);
  const Plan plan = PlanFusion(module, H100With(std::move(backend), beneath), options).value();
  std::vector<std::string> lines;
  for (const PlanStep& step : plan.Steps(module.entry())) {
    if (step.group == nullptr) {
      if (!module[step.instruction].operands().empty()) lines.emplace_back(module[step.instruction].name());
      continue;
    }
    lines.push_back(Concat(step.group->kernel().emitter_name(), ":"));
    for (const InstructionRef each : step.group->members()) lines.back() += Concat(" ", module[each].name());
  }
  return lines;
}

TEST(Backend, AnExtraOpFusesOnlyWhereItsMatcherAccepts) {
  EXPECT_THAT(DescribeSteps(kDenseLayer, {}), ElementsAre("loop: n", "d", "loop: e t"));
  EXPECT_THAT(DescribeSteps(kDenseLayer, {.extra_ops = DotFlops}), ElementsAre("loop: n", "d", "loop: e t"));
  EXPECT_THAT(DescribeSteps(kDenseLayer, {.matchers = {{"gemm", MatchDotFirst}}, .extra_ops = DotFlops}),
              ElementsAre("loop: n", "gemm: d e t"));
}

TEST(Backend, TheFirstMatcherToAcceptWins) {
  const Backend backend{.matchers = {{"gemm", MatchDotFirst}, {"any", MatchAnything}}, .extra_ops = DotFlops};
  EXPECT_THAT(DescribeSteps(kDenseLayer, backend, {.forbidden = {{{"n"}, {"d"}}}}),
              ElementsAre("any: n", "gemm: d e t"));
}

TEST(Backend, AMatcherCanTakeWhatXlaSplits) {
  EXPECT_THAT(DescribeSteps(kNormalize, {}), ElementsAre("reduction: zero r", "loop: wide q"));
  const auto free_arithmetic = [](const GroupView&, const KernelPlan&, const Cost& estimate) {
    return 1 + estimate.bytes() * 1e-6;
  };
  EXPECT_THAT(DescribeSteps(kNormalize, {.matchers = {{"rows", MatchAnything}}, .time_us = free_arithmetic}),
              ElementsAre("rows: zero r wide q"));
}

TEST(Backend, OpsAndEmittersCanBeTakenAway) {
  const auto is_exponential = [](InstructionView op) { return op->opcode() == Opcode::kExponential; };
  EXPECT_THAT(DescribeSteps(kDenseLayer, {.unfusible_ops = is_exponential}),
              ElementsAre("loop: n", "d", "e", "loop: t"));
  EXPECT_THAT(DescribeSteps(kNormalize, {.missing_emitters = {Emitter::kReduction}}), ElementsAre("r", "loop: wide q"));
}

TEST(Backend, ItsTimesDecideWhatMergesUnlessAPairIsForced) {
  const Backend backend{.time_us = [](const GroupView& group, const KernelPlan&, const Cost&) {
    return group.members().size() == 1 ? 2.0 : 4.1;
  }};
  EXPECT_THAT(DescribeSteps(kDenseLayer, backend), ElementsAre("loop: n", "d", "loop: e", "loop: t"));
  EXPECT_THAT(DescribeSteps(kDenseLayer, backend, {.forced = {{{"e"}, {"t"}}}}),
              ElementsAre("loop: n", "d", "loop: e t"));
  const Module module = ParseOrThrow(kDenseLayer);
  EXPECT_EQ(PlanFusion(module, H100With(backend))->groups().front().cost().time_ps, 2'000'000);
}

std::vector<std::string> DescribeNativeSteps(const char* text, Backend backend) {
  return DescribeSteps(text, std::move(backend), {}, Emitters::kNative);
}

TEST(Backend, OverNativeKernelsItsMatchersComeFirstAndTheRestIsOurs) {
  const Backend gemm{.matchers = {{"gemm", MatchDotFirst}}, .extra_ops = DotFlops};
  EXPECT_THAT(DescribeNativeSteps(kDenseLayer, gemm), ElementsAre("loop: n", "gemm: d e t"));
  EXPECT_THAT(DescribeNativeSteps(kDenseLayer, {.extra_ops = DotFlops}), ElementsAre("loop: n", "d", "loop: e t"));
  EXPECT_THAT(DescribeNativeSteps(kNormalize, gemm), ElementsAre("resident: zero r wide q"));
}

TEST(Backend, OverNativeKernelsItCanRemoveEmittersAndSetTimes) {
  EXPECT_THAT(DescribeNativeSteps(kNormalize, {.missing_emitters = {Emitter::kResident}}),
              ElementsAre("reduction: zero r", "loop: wide q"));
  const Backend slow_rows{.time_us = [](const GroupView&, const KernelPlan& plan, const Cost&) {
    return plan.emitter() == Emitter::kResident ? 5.0 : 2.0;
  }};
  EXPECT_THAT(DescribeNativeSteps(kNormalize, slow_rows), ElementsAre("reduction: zero r", "loop: wide q"));
  const Module module = ParseOrThrow(kNormalize);
  EXPECT_EQ(PlanFusion(module, H100With(slow_rows, Emitters::kNative))->groups().front().cost().time_ps, 2'000'000);
}

// It takes a negate, a dot and an exponential together, and no part of them.
Backend WholePatternBackend() {
  const auto match = [](const GroupView& group) {
    const bool is_whole = group.members().size() == 3 && group.members()[1]->opcode() == Opcode::kDot;
    return is_whole ? std::optional(kWideLaunch) : std::nullopt;
  };
  const auto claim = [](InstructionView op) {
    if (op->opcode() != Opcode::kExponential) return std::vector<InstructionView>();
    return std::vector{op, op.operand(0), op.operand(0).operand(0)};
  };
  return {.matchers = {{"whole", match}}, .extra_ops = DotFlops, .claim = claim};
}

TEST(Backend, AClaimStartsAsOneGroupThoughNoPartOfItMatches) {
  for (const Emitters beneath : {Emitters::kXla, Emitters::kNative}) {
    Backend backend = WholePatternBackend();
    EXPECT_THAT(DescribeSteps(kDenseLayer, backend, {}, beneath), ElementsAre("whole: n d e", "loop: t"));
    backend.claim = nullptr;
    EXPECT_THAT(DescribeSteps(kDenseLayer, backend, {}, beneath), ElementsAre("loop: n", "d", "loop: e t"));
  }
}

TEST(Backend, AClaimLapsesIfNoMatcherTakesItOrAnInnerValueIsReadOutside) {
  Backend unmatched = WholePatternBackend();
  unmatched.matchers.clear();
  EXPECT_EQ(DescribeSteps(kDenseLayer, unmatched), DescribeSteps(kDenseLayer, {}));
  const std::string escaping = absl::StrReplaceAll(kDenseLayer, {{"tanh(e)", "add(e, d)"}});
  EXPECT_THAT(DescribeSteps(escaping.c_str(), WholePatternBackend()), ElementsAre("loop: n", "d", "loop: e t"));
}

TEST(Backend, APlanIsExplainedInTheTermsOfItsOwnModule) {
  const Module module = ParseOrThrow(kDenseLayer);
  const auto why = [&](const Plan& plan, const char* a, const char* b) {
    return Explain(module, plan, Named(module, a).ref(), Named(module, b).ref());
  };
  const Plan own = PlanFusion(module, H100With({.matchers = {{"gemm", MatchDotFirst}}, .extra_ops = DotFlops})).value();
  EXPECT_TRUE(why(own, "d", "t").verdict);
  EXPECT_EQ(Code(why(own, "n", "e").verdict.reason), "custom_fusion");

  const Plan apart = PlanFusion(module, H100(), {.forbidden = {{{"e"}, {"t"}}}}).value();
  EXPECT_EQ(Code(why(apart, "e", "t").verdict.reason), "forbidden");
  EXPECT_EQ(Code(why(apart, "n", "d").verdict.reason), "library_call");
  EXPECT_THAT(why(apart, "n", "e").path,
              ElementsAre(Named(module, "n").ref(), Named(module, "d").ref(), Named(module, "e").ref()));
}

TEST(Backend, BuiltIdsOutlastPrepareAndFuse) {
  Builder b("lasting");
  const Shape& matrix = b.Array(ElementType::kF32, {64, 64});
  b.BeginComputation("twice");
  const InstructionId argument = b.Parameter(matrix);
  const InstructionId doubled = b.Elementwise(Opcode::kAdd, {argument, argument});
  const ComputationId twice = b.EndComputation(doubled);
  const InstructionId x = b.Parameter(matrix);
  const InstructionId dead = b.Elementwise(Opcode::kSine, {x});
  const InstructionId inner = b.Elementwise(Opcode::kTanh, {x});
  const InstructionId call = b.Add(Opcode::kCall, nullptr, {inner}, {b.Callees(AttributeKey::kToApply, {twice})});
  const InstructionId flat = b.Reshape(call, {4096});
  const InstructionId repeated = b.Reshape(call, {4096});
  const InstructionId opaque = b.Opaque(matrix, {flat, repeated});
  Module module = std::move(b).Build(opaque).value();
  const auto built = [entry = module.entry()](InstructionId id) { return InstructionRef{entry, id}; };

  ASSERT_EQ(Prepare(module, H100()), absl::OkStatus());
  EXPECT_EQ(module.BuiltAs(module[module.Find(built(call))]), (InstructionRef{twice, doubled}));
  EXPECT_EQ(module[module.Find(built(flat))].opcode(), Opcode::kBitcast);
  EXPECT_EQ(module.BuiltAs(module[module.Find(built(flat))]), built(flat));

  const Module fused = Fuse(module, H100()).value();
  EXPECT_FALSE(fused.Find(built(dead)));
  EXPECT_FALSE(fused.Find(built(inner)));
  const InstructionView user(fused, fused.Find(built(opaque)));
  EXPECT_EQ(fused.BuiltAs(*user), built(opaque));
  EXPECT_EQ(fused.Find(built(repeated)), user.operand(1).ref());
  const InstructionView fusion(fused, fused.Find(built(call)));
  ASSERT_TRUE(fusion.is_fusion());
  EXPECT_FALSE(fused.BuiltAs(*fusion));
  EXPECT_EQ(fused.BuiltAs(*fusion.fused_root().operand(0)), built(inner));
  EXPECT_EQ(fusion.fused_root()->source_offset(), Instruction::kNoSource);
}

TEST(Backend, ApplyListsWhatEachGroupHasBecome) {
  const Module module = ParseOrThrow(kDenseLayer);
  std::vector<InstructionRef> launches;
  const Module fused = Apply(module, PlanFusion(module, H100()).value(), launches);
  ASSERT_EQ(launches.size(), 2);
  EXPECT_EQ(fused[launches[0]].name(), "n");
  EXPECT_EQ(InstructionView(fused, launches[1]).fused_root()->name(), "t");
}

TEST(Backend, ItsFusionsAreMarkedAsCustomAndThenLeftAlone) {
  const Target target = H100With({.matchers = {{"gemm", MatchDotFirst}}, .extra_ops = DotFlops});
  const std::string text = Print(Fuse(ParseOrThrow(kDenseLayer), target).value());
  EXPECT_THAT(text, testing::ContainsRegex(R"(custom_dot_fusion.* kind=kCustom.*"kind":"gemm")"));
  EXPECT_EQ(Print(Fuse(ParseOrThrow(text), H100()).value()), text);
}

TEST(Backend, OpaqueWorkNeverFusesAndIdsMapBack) {
  Builder b("opaque");
  const Shape& matrix = b.Array(ElementType::kF32, {64, 64});
  const InstructionId x = b.Parameter(matrix);
  const InstructionId opaque = b.Opaque(matrix, {x});
  const InstructionId product = b.Dot(opaque, x, {1}, {0});
  const Module module = std::move(b).Build(product).value();
  const Backend greedy{.matchers = {{"any", MatchAnything}}, .extra_ops = [](InstructionView) { return 1.0; }};
  const Plan plan = PlanFusion(module, H100With(greedy)).value();
  const std::vector<PlanStep> steps = plan.Steps(module.entry());
  ASSERT_EQ(steps.size(), 3);
  EXPECT_EQ(steps[1].instruction.instruction, opaque);
  ASSERT_EQ(steps[2].group, &plan.groups().front());
  EXPECT_EQ(steps[2].group->members().front().instruction, product);
}

TEST(Backend, AMistakeInAMatcherIsAStatusOrARefusal) {
  const Module module = ParseOrThrow(kDenseLayer);
  const auto error = [&](Matcher matcher) {
    return PlanFusion(module, H100With({.matchers = {std::move(matcher)}, .extra_ops = DotFlops})).status().ToString();
  };
  EXPECT_THAT(error({"a\"b", MatchAnything}), HasSubstr("a matcher's name must be"));
  EXPECT_THAT(error({"", MatchAnything}), HasSubstr("a matcher's name must be"));
  EXPECT_THAT(error({"empty", nullptr}), HasSubstr("has no function"));
  int dots_left = 1;
  const auto fickle = [&](const GroupView& group) {
    return MatchDotFirst(group) && dots_left-- > 0 ? MatchDotFirst(group) : std::nullopt;
  };
  EXPECT_THAT(error({"fickle", fickle}), HasSubstr("later refused it"));

  for (const LaunchShape& launch : {LaunchShape{.block_count = 0}, LaunchShape{.threads_per_block = -1},
                                    LaunchShape{.shared_memory_bytes = 1 << 20}}) {
    EXPECT_EQ(DescribeSteps(kDenseLayer, {.matchers = {{"unfit", [&](const GroupView&) { return launch; }}}}),
              DescribeSteps(kDenseLayer, {}));
  }
}

TEST(Backend, AnAnswerThatCannotBeRightIsAnErrorThatNamesIt) {
  const Module module = ParseOrThrow(kDenseLayer);
  const auto error = [&](Backend backend) {
    return std::string(PlanFusion(module, H100With(std::move(backend))).status().message());
  };
  const auto launching = [](LaunchShape launch) {
    return Backend{.matchers = {{"wide", [launch](const GroupView&) { return launch; }}}};
  };
  EXPECT_EQ(error(launching({.threads_per_block = 1024})), "");
  EXPECT_EQ(error(launching({.threads_per_block = 100'000})),
            "for 'e', the matcher 'wide' asks for 100000 threads in a block, and the limit is 1024");
  EXPECT_THAT(error(launching({.block_count = int64_t{1} << 31})), HasSubstr("2147483648 blocks"));
  for (const auto& [answer, wanted] :
       {std::pair(-2.0, "-2, which is negative"), {std::numeric_limits<double>::quiet_NaN(), "NaN"}}) {
    EXPECT_EQ(error({.time_us = [time = answer](const GroupView&, const KernelPlan&, const Cost&) { return time; }}),
              Concat("for 'e', the backend's time_us returns ", wanted));
    EXPECT_EQ(error({.extra_ops = [flops = answer](InstructionView) { return flops; }}),
              Concat("for 'd', the backend's extra_ops returns ", wanted));
  }
}

std::vector<InstructionRef> RefsOf(std::span<const InstructionView> views) {
  std::vector<InstructionRef> refs;
  for (const InstructionView each : views) refs.push_back(each.ref());
  return refs;
}

// Each value is ready before the step that reads it.
void ExpectStepsCanRun(const Module& module, const Plan& plan) {
  std::set<InstructionRef> ready;
  for (const PlanStep& step : plan.Steps(module.entry())) {
    if (step.group != nullptr) {
      for (const InstructionRef each : step.group->inputs()) EXPECT_TRUE(ready.contains(each));
      ready.insert(step.group->roots().begin(), step.group->roots().end());
      continue;
    }
    for (const InstructionId each : module[step.instruction].operands())
      EXPECT_TRUE(ready.contains({module.entry(), each}));
    ready.insert(step.instruction);
  }
  EXPECT_TRUE(ready.contains({module.entry(), module[module.entry()].root}));
}

TEST(Backend, ArbitraryAnswersStillGiveAPlanThatComputesTheSame) {
  constexpr double kTimes[] = {1, 2, 3, 5, 0, 1e-300, 1e300, std::numeric_limits<double>::infinity()};
  size_t own_merges = 0;
  for (uint32_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    std::set<std::vector<std::vector<InstructionRef>>> accepted;
    const auto match = [&](const GroupView& group) -> std::optional<LaunchShape> {
      if ((group.members().size() + seed) % 7 == 0) return std::nullopt;
      accepted.insert({RefsOf(group.members()), RefsOf(group.inputs()), RefsOf(group.roots())});
      return LaunchShape{.hero = {ComputationId(seed), InstructionId(seed)}, .block_count = 1 + seed};
    };
    Backend backend{.matchers = {{"own", match}},
                    .missing_emitters = {static_cast<Emitter>(seed % 6)},
                    .extra_ops = [&](InstructionView op) { return kTimes[op.id().index() % 8]; },
                    .unfusible_ops = [&](InstructionView op) { return (op.id().index() + seed) % 23 == 0; }};
    if (seed % 2 == 0) {
      backend.time_us = [&](const GroupView& group, const KernelPlan&, const Cost&) {
        return kTimes[(group.inputs().size() + seed / 2) % 8];
      };
    }
    if (seed >= 200 && seed % 3 == 0) {
      backend.claim = [](InstructionView op) {
        std::vector<InstructionView> chain = {op};
        while (chain.size() < 4 && !chain.back()->operands().empty()) chain.push_back(chain.back().operand(0));
        return chain;
      };
    }
    const Target target = H100With(backend, seed < 250 ? Emitters::kXla : Emitters::kNative);
    const Module module = RandomModule(seed, 60);
    const Plan plan = PlanFusion(module, target).value();
    ExpectStepsCanRun(module, plan);
    for (const Group& group : plan.groups()) {
      if (group.kernel().matcher.empty()) continue;
      const auto list = [](std::span<const InstructionRef> refs) { return std::vector(refs.begin(), refs.end()); };
      EXPECT_TRUE(accepted.contains({list(group.members()), list(group.inputs()), list(group.roots())}));
      own_merges += group.members().size() > 1 ? 1 : 0;
    }
    const Module fused = Apply(module, plan);
    ASSERT_EQ(Verify(fused), absl::OkStatus());
    EXPECT_THAT(FindChanges(module, fused), testing::IsEmpty());
    for (const Boundary& each : AuditKernels(fused, target, ListKernels(fused, target)).boundaries)
      EXPECT_FALSE(each.verdict);
  }
  EXPECT_GT(own_merges, 200);
}

TEST(Backend, TwoThreadsPlanOneModuleForOneTarget) {
  const Module module = RandomModule(3, 1000);
  const Target target = H100With({.matchers = {{"any", MatchAnything}}});
  const auto plan_and_print = [&] { return Print(Apply(module, PlanFusion(module, target).value())); };
  std::string from_thread;
  std::thread other([&] { from_thread = plan_and_print(); });
  const std::string from_here = plan_and_print();
  other.join();
  EXPECT_EQ(from_here, from_thread);
}

TEST(Constraints, ThePlanListsNamesThatNoInstructionHas) {
  const Module module = ParseOrThrow(kNormalize);
  const PlanOptions options{.forced = {{{"r", "typo"}, {"q"}}}, .forbidden = {{{"wide"}, {"typo", "gone"}}}};
  const Plan plan = PlanFusion(module, H100(), options).value();
  EXPECT_THAT(std::vector(plan.unknown_names().begin(), plan.unknown_names().end()), ElementsAre("gone", "typo"));
  EXPECT_TRUE(PlanFusion(module, H100())->unknown_names().empty());
}

TEST(Deadline, OneThatHasPassedLeavesOnlyForcedMerges) {
  const auto now = std::chrono::steady_clock::now();
  EXPECT_THAT(DescribeSteps(kDenseLayer, {}, {.deadline = now}), ElementsAre("loop: n", "d", "loop: e", "loop: t"));
  EXPECT_THAT(DescribeSteps(kDenseLayer, {}, {.forced = {{{"e"}, {"t"}}}, .deadline = now}),
              ElementsAre("loop: n", "d", "loop: e t"));
  const Module module = ParseOrThrow(kDenseLayer);
  EXPECT_TRUE(PlanFusion(module, H100(), {.deadline = now})->hit_deadline());
  EXPECT_FALSE(PlanFusion(module, H100(), {.deadline = now + std::chrono::hours(1)})->hit_deadline());
}

TEST(Deadline, APlanIsLegalWhereverTheSearchStops) {
  size_t stopped_midway = 0;
  for (uint32_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = RandomModule(seed, 60);
    // The planner is held up at one of its pricings until the deadline, so the stops spread over all of its phases.
    PlanOptions options;
    size_t pricings = 0;
    size_t hold_at = 0;
    const Target target = H100With({.time_us = [&](const GroupView&, const KernelPlan&, const Cost& estimate) {
      if (++pricings == hold_at) std::this_thread::sleep_until(*options.deadline);
      return estimate.time_us();
    }});
    const size_t fewest = PlanFusion(module, target)->groups().size();
    const size_t most = PlanFusion(module, H100(), {.deadline = std::chrono::steady_clock::now()})->groups().size();
    hold_at = std::exchange(pricings, 0) * seed / 100;
    options.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(30);
    const Plan plan = PlanFusion(module, target, options).value();
    stopped_midway += plan.hit_deadline() && fewest < plan.groups().size() && plan.groups().size() < most ? 1 : 0;
    const Module fused = Apply(module, plan);
    ASSERT_EQ(Verify(fused), absl::OkStatus());
    EXPECT_THAT(FindChanges(module, fused), testing::IsEmpty());
    EXPECT_THAT(FindIllegalFusions(fused, H100().device()), testing::IsEmpty());
  }
  EXPECT_GT(stopped_midway, 0);
}

}  // namespace
}  // namespace hlofuse
