// What holds of every audit.
#include "hlofuse/fusion/explain.h"

#include <algorithm>
#include <set>
#include <utility>

#include "gmock/gmock.h"

#include "tests/support/modules.h"
#include "tests/support/random_module.h"

namespace hlofuse {
namespace {

constexpr uint32_t kAuditSeeds = 60;
constexpr size_t kAuditOperations = 60;

TEST(Explain, EachBoundaryIsListedOnceAndExplainedAlikeOnItsOwn) {
  std::set<Reason> met;
  for (uint32_t seed = 0; seed < kAuditSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = Fuse(RandomModule(seed, kAuditOperations), H100()).value();
    const KernelList list = ListKernels(module, H100());
    const Audit audit = AuditKernels(module, H100(), list);
    EXPECT_TRUE(std::ranges::is_sorted(audit.boundaries, {}, [](const Boundary& each) { return -each.time_ps; }));
    for (const Boundary& each : audit.boundaries) {
      EXPECT_FALSE(each.verdict);
      EXPECT_GE(each.time_ps, 0);
      EXPECT_EQ(FindBoundary(audit, each.consumer, each.producer), &each);
      // With no audit to look it up in, the pair is judged afresh.
      const Explanation afresh = Explain(module, H100(), list, {}, each.producer, each.consumer);
      EXPECT_EQ(Code(afresh.verdict.reason), Code(each.verdict.reason));
      if (each.verdict.reason == Reason::kCycle) {
        ASSERT_GE(afresh.path.size(), 3U);
        EXPECT_EQ(std::pair(afresh.path.front(), afresh.path.back()), std::pair(each.producer, each.consumer));
      }
      met.insert(each.verdict.reason);
    }
    // The planner's own fusions break no rule.
    EXPECT_EQ(std::ranges::count(audit.warnings, WarningKind::kBrokenRule, &Warning::kind), 0);
  }
  EXPECT_GE(met.size(), 10U);
}

}  // namespace
}  // namespace hlofuse
