// What holds of every schedule that is planned afresh. The values are tested with the emitters.
#include <algorithm>
#include <string>

#include "gmock/gmock.h"

#include "hlofuse/fusion/scheduled/replan.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verifier.h"
#include "tests/support/modules.h"
#include "tests/support/random_schedule.h"

namespace hlofuse {
namespace {

TEST(Scheduled, RandomOnesStaySafeAndGain) {
  scheduled::KernelTotals before;
  scheduled::KernelTotals after;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = RandomSchedule(seed);
    const scheduled::Replanned replanned = scheduled::Replan(module, H100().device()).value();
    EXPECT_EQ(Verify(replanned.module), absl::OkStatus());
    EXPECT_EQ(scheduled::CheckBuffers(replanned.module).status(), absl::OkStatus());
    EXPECT_LE(replanned.after.time_us, replanned.before.time_us);
    EXPECT_LE(replanned.after.temporary_bytes, replanned.before.temporary_bytes * 21 / 20 + 4096);
    EXPECT_EQ(Print(replanned.module), Print(scheduled::Replan(module, H100().device())->module));
    before.kernels += replanned.before.kernels;
    after.kernels += replanned.after.kernels;
  }
  EXPECT_LT(after.kernels, before.kernels * 2 / 3);
}

TEST(Scheduled, EachReasonHasACaseAndARowInTheManual) {
  std::string answers;
  for (const auto& entry : std::filesystem::directory_iterator(SourcePath("tests/fusion/scheduled")))
    answers += ReadText(entry.path());
  const std::string manual = ReadText(SourcePath("docs/inside-xla.md"));
  using enum scheduled::KeepReason;
  for (const scheduled::KeepReason each :
       {kNoEmitter, kOwnStream, kLoopCounter, kNoGain, kBuffers, kMoreMemory, kNearMemoryLimit}) {
    EXPECT_THAT(answers, testing::HasSubstr(Concat("//   ", Code(each), ": ")));
    EXPECT_THAT(manual, testing::HasSubstr(Concat("| `", Code(each), "` |")));
  }
}

TEST(Scheduled, DeepNestingIsRefused) {
  const auto nested = [](int depth) {
    std::string text = "HloModule m, is_scheduled=true\nc0 {\nROOT p0 = f32[] parameter(0)\n}\n";
    for (int at = 1; at <= depth; ++at) {
      text += Concat(at == depth ? "ENTRY " : "", "c", at, " {\np", at, " = f32[] parameter(0)\nROOT r", at,
                     " = call(p", at, "), to_apply=c", at - 1, "\n}\n");
    }
    return scheduled::CheckBuffers(ParseOrThrow(text)).status();
  };
  EXPECT_EQ(nested(scheduled::kMaxScheduleDepth), absl::OkStatus());
  EXPECT_THAT(std::string(nested(100'000).message()), testing::HasSubstr("nested more than 128 deep"));
}

}  // namespace
}  // namespace hlofuse
