// Each sample's kernels give the right values, do the work that their plans say, and use memory as a GPU likes it.
#include "hlofuse/fusion/kernels.h"

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"

#include "hlofuse/fusion/facts/arithmetic.h"
#include "hlofuse/fusion/plan.h"
#include "tests/support/execution.h"
#include "tests/support/sample_kernels.h"

namespace hlofuse {
namespace {

// Sums are taken in another order than the interpreter's, and rounding errors grow through what follows them.
constexpr Tolerance kOfSums{.ulps = 64, .by_largest = true};
constexpr Tolerance kOfNarrowSums{.ulps = 1, .by_largest = true};

class Samples : public testing::TestWithParam<std::string> {};

TEST_P(Samples, GiveTheInterpretersValuesInAnyOrderOfThreads) {
  const Module module = Sample(GetParam());
  const Arrays arguments = RandomArguments(module, 0);
  const Arrays expected = Interpret(module, module.entry(), arguments).value();
  for (const Target& target : {H100(), NativeH100()}) {
    const Module fused = Fuse(module, target).value();
    if (target.emitters() == Emitters::kXla && GetParam() == "triton_softmax") continue;
    const Arrays found = RunOnHost(fused, target.device(), arguments);
    for (size_t at = 0; at < found.size(); ++at) {
      const Tolerance tolerance = BitWidth(found[at].shape->type) < 32 ? kOfNarrowSums : kOfSums;
      EXPECT_EQ(FirstDifference({expected[at]}, {found[at]}, tolerance), "") << at;
    }
    if (GetParam() == "scatter") continue;
    EXPECT_EQ(FirstDifference(found, RunOnHost(fused, target.device(), arguments, {.backwards = true})), "");
  }
}

TEST_P(Samples, DoWhatTheirPlansSayWithCoalescedAccessAndFewBankConflicts) {
  const Module fused = Fuse(Sample(GetParam()), NativeH100()).value();
  std::vector<LaunchCounts> launches;
  RunOnHost(fused, H100().device(), RandomArguments(fused, 0), {.counts = &launches});
  const std::vector<Kernel> kernels = ListKernels(fused, NativeH100()).kernels;
  ASSERT_EQ(launches.size(), kernels.size());
  for (size_t at = 0; at < kernels.size(); ++at) {
    const LaunchCounts& done = launches[at];
    const Cost& planned = kernels[at].cost;
    SCOPED_TRACE(done.instruction);
    EXPECT_GT(done.bytes_stored, 0);
    EXPECT_LE(done.bytes_loaded, 1.5 * planned.bytes_loaded);
    EXPECT_LE(done.bytes_stored, 1.5 * planned.bytes_written);
    EXPECT_LE(done.float_operations, 1.5 * planned.operations);
    // Beside 128 bits of bf16, a thread takes its f32 in two loads that share their sectors.
    EXPECT_LE(done.sectors, 1.4 * static_cast<double>(done.least_sectors));
    EXPECT_LE(done.bank_conflicts, done.shared_turns / 20);
  }
}

INSTANTIATE_TEST_SUITE_P(Emitters, Samples, testing::ValuesIn(SampleNames()),
                         [](const auto& each) { return each.param; });

// The host runner poisons the results before each launch, so stale counters would leave them unwritten.
TEST(Kernels, LeaveTheirScratchMemoryReadyForTheNextLaunch) {
  for (const char* name : {"gradient_norm", "layer_norm_backward"}) {
    const Module fused = Fuse(Sample(name), NativeH100()).value();
    ASSERT_GT(ListKernels(fused, NativeH100()).kernels.front().plan->scratch_bytes, 0);
    const Arrays arguments = RandomArguments(fused, 0);
    EXPECT_EQ(FirstDifference(RunOnHost(fused, H100().device(), arguments),
                              RunOnHost(fused, H100().device(), arguments, {}, /*repeats=*/2)),
              "");
  }
}

TEST(Kernels, ReduceAnOperandInItsOwnLayoutWhateverTheirParameterSays) {
  const Module module = ParseOrThrow(R"(
    sum {
      l = s32[] parameter(0)
      r = s32[] parameter(1)
      ROOT s = add(l, r)
    }
    body {
      p = s32[8,40,96]{2,1,0} parameter(0)
      ROOT rows = reduce(p, s32[] constant(0)), dimensions={2}, to_apply=sum
    }
    ENTRY main {
      x = s32[8,40,96]{0,1,2} parameter(0)
      ROOT y = fusion(x), kind=kInput, calls=body
    })");
  const Arrays arguments = RandomArguments(module, 0);
  EXPECT_EQ(FirstDifference(Interpret(module, module.entry(), arguments).value(),
                            RunOnHost(module, H100().device(), arguments)),
            "");
}

std::string CombinerText(const std::string& type, const std::string& op) {
  return Concat("f {\na = ", type, "[] parameter(0)\nb = ", type, "[] parameter(1)\nROOT c = ", op, "(a, b)\n}\n");
}

// Of a module that has one kernel and exact values. With few cores, small arrays are cut up as large ones would be.
LaunchCounts CheckedCounts(const std::string& text, int64_t cores = 132) {
  Device device = H100().device();
  device.core_count = cores;
  const Module module = ParseOrThrow(text);
  const Module fused = Fuse(module, Target::Native(device)).value();
  const Arrays arguments = RandomArguments(module, 0);
  std::vector<LaunchCounts> launches;
  EXPECT_EQ(FirstDifference(Interpret(module, module.entry(), arguments).value(),
                            RunOnHost(fused, device, arguments, {.counts = &launches})),
            "");
  EXPECT_EQ(launches.size(), 1);
  return launches.front();
}

TEST(Kernels, ReadAnElementOnceForAllTheWindowsOfAThread) {
  const LaunchCounts done = CheckedCounts(CombinerText("s32", "add") + R"(ENTRY main {
    x = s32[64,1024] parameter(0)
    ROOT y = reduce-window(x, s32[] constant(0)), window={size=5x5 pad=2_2x2_2}, to_apply=f
  })",
                                          4);
  // Four results take five rows of eight.
  EXPECT_LE(done.bytes_loaded, 10 * done.bytes_stored);
}

TEST(Kernels, LeaveAWindowsPaddingOutWhateverItsCombiner) {
  for (const auto& [type, op] : {std::pair("s8", "maximum"),
                                 {"u8", "minimum"},
                                 {"s4", "minimum"},
                                 {"s32", "multiply"},
                                 {"u16", "and"},
                                 {"pred", "and"},
                                 {"pred", "minimum"},
                                 {"s32", "xor"},
                                 {"bf16", "maximum"},
                                 {"f32", "minimum"},
                                 {"f8e4m3fn", "maximum"}}) {
    SCOPED_TRACE(Concat(type, " ", op));
    for (const char* window : {"size=3x3 pad=2_2x3_3", "size=3x20 pad=1_1x19_1 stride=2x1 lhs_dilate=1x2"}) {
      CheckedCounts(Concat(CombinerText(type, op), "ENTRY main {\nx = ", type, "[6,32] parameter(0)\ni = ", type,
                           "[] parameter(1)\nROOT y = reduce-window(x, i), window={", window, "}, to_apply=f\n}"));
    }
  }
}

TEST(Kernels, ReadStridedSlicesInWholeVectors) {
  const LaunchCounts done = CheckedCounts(R"(
    x = s32[64,1024] parameter(0)
    ROOT even = slice(x), slice={[0:64], [0:1024:2]})");
  EXPECT_LE(done.sectors, 2 * done.least_sectors);
}

TEST(Kernels, TileATransposeRatherThanKeepWhatIsBroadcastBesideIt) {
  const LaunchCounts done = CheckedCounts(R"(
    body {
      w = s32[4,128,256] parameter(0)
      s = s32[4,256] parameter(1)
      turned = s32[256,4,128]{2,1,0} transpose(w), dimensions={2,0,1}
      scales = s32[256,4]{1,0} transpose(s), dimensions={1,0}
      wide = s32[256,4,128] broadcast(scales), dimensions={0,1}
      ROOT y = multiply(turned, wide)
    }
    ENTRY main {
      w = s32[4,128,256] parameter(0)
      s = s32[4,256] parameter(1)
      ROOT y = fusion(w, s), kind=kInput, calls=body
    })");
  EXPECT_LE(done.sectors, 1.4 * static_cast<double>(done.least_sectors));
}

// Two reductions in a row, each spread back over `rows` rows of `length`.
std::string TwiceNormalized(int rows, int length) {
  return CombinerText("s32", "add") + absl::StrReplaceAll(R"(ENTRY main {
    x = s32[R,L] parameter(0)
    zero = s32[] constant(0)
    first = reduce(x, zero), dimensions={1}, to_apply=f
    firsts = s32[R,L] broadcast(first), dimensions={0}
    centered = subtract(x, firsts)
    second = reduce(multiply(centered, centered), zero), dimensions={1}, to_apply=f
    seconds = s32[R,L] broadcast(second), dimensions={0}
    ROOT y = xor(centered, seconds)
  })",
                                                          {{"R,L", Concat(rows, ",", length)}});
}

TEST(Kernels, KeepARowInRegistersWhateverItsLength) {
  for (const auto& [rows, length] : {std::pair(999, 64), {403, 333}, {270, 768}, {133, 4100}}) {
    SCOPED_TRACE(length);
    const LaunchCounts done = CheckedCounts(TwiceNormalized(rows, length));
    EXPECT_EQ(done.bytes_loaded, done.bytes_stored);
    // Only the warps' partial sums pass through shared memory: two turns for each warp and reduction.
    EXPECT_LE(done.shared_turns, RoundUp(rows, 4) * 2 * 2 * (length > 333 ? 8 : length > 64 ? 4 : 0));
  }
}

TEST(Kernels, KeepALongRowInDynamicSharedMemoryOnlyIfAllowed) {
  Device device = H100().device();
  device.core_count = 2;
  device.l2_cache_bytes = 64 << 10;
  const Module module = ParseOrThrow(absl::StrReplaceAll(TwiceNormalized(16, 49'152), {{"s32", "s16"}}));
  const Module fused = Fuse(module, Target::Native(device)).value();
  const Arrays arguments = RandomArguments(module, 0);
  std::vector<LaunchCounts> launches;
  for (const bool allowed : {false, true}) {
    EXPECT_EQ(FirstDifference(Interpret(module, module.entry(), arguments).value(),
                              RunOnHost(fused, device, arguments, {.counts = &launches}, 1, allowed)),
              "");
  }
  ASSERT_EQ(launches.size(), 2);
  EXPECT_EQ(launches.front().bytes_loaded, 3 * launches.back().bytes_loaded);
}

TEST(Kernels, ReadAnArrayOnceForReductionsThatPadItApart) {
  const LaunchCounts done = CheckedCounts(CombinerText("s32", "add") + R"(
    body {
      x = s32[64,1433] parameter(0)
      zero = s32[] constant(0)
      padded = pad(x, zero), padding=0_0x0_3
      plain = s32[64,4,359] bitcast(padded)
      other = pad(not(x), zero), padding=0_0x0_3
      inverted = s32[64,4,359] bitcast(other)
      first = reduce(plain, zero), dimensions={2}, to_apply=f
      second = reduce(inverted, zero), dimensions={2}, to_apply=f
      ROOT both = tuple(first, second)
    }
    ENTRY main {
      x = s32[64,1433] parameter(0)
      ROOT y = (s32[64,4], s32[64,4]) fusion(x), kind=kInput, calls=body
    })",
                                          4);
  EXPECT_LE(done.bytes_loaded, 1.1 * 64 * 1433 * 4);
}

TEST(Kernels, LookUpTheIndexOfALongRowOfUpdatesOnceForSeveralVectors) {
  const LaunchCounts done = CheckedCounts(CombinerText("s32", "add") + R"(
    body {
      table = s32[8,1024] parameter(0)
      at = s32[600,1] parameter(1)
      updates = s32[600,1,1024] iota(), iota_dimension=2
      eight = s32[600,1] broadcast(s32[] constant(8)), dimensions={}
      rows = remainder(abs(at), eight)
      ROOT sums = scatter(table, rows, updates), update_window_dims={1,2}, inserted_window_dims={},
          scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=f
    }
    ENTRY main {
      table = s32[8,1024] parameter(0)
      at = s32[600,1] parameter(1)
      ROOT y = s32[8,1024] fusion(table, at), kind=kInput, calls=body
    })");
  EXPECT_LE(done.bytes_loaded, 600 * 1024 * 4 / 4 + done.bytes_stored);
}

}  // namespace
}  // namespace hlofuse
