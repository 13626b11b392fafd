// Holds the summaries that merges make to the ones that the members give.
#include <algorithm>
#include <random>
#include <vector>

#include "gtest/gtest.h"

#include "hlofuse/fusion/pipeline.h"
#include "hlofuse/fusion/planner/moves.h"
#include "hlofuse/fusion/planner/multi_output.h"
#include "hlofuse/fusion/planner/vertical.h"
#include "tests/support/modules.h"
#include "tests/support/random_module.h"

namespace hlofuse {
namespace {

class Planning {
 public:
  explicit Planning(uint32_t seed) : module_(RandomModule(seed, 80)), plan_(module_, H100()) {
    pipeline_.Seed(module_.entry());
  }

  // The members come from the groups that were merged, so that a fault in the merged summary cannot hide any.
  void ExpectEqualsReference(const Summary& merged, std::initializer_list<const Summary*> parts) {
    std::vector<NodeId> members;
    for (const Summary* each : parts) {
      std::vector<NodeId> own;
      groups.CollectMembers(*each, own);
      members.insert(members.end(), own.begin(), own.end());
    }
    std::ranges::sort(members);
    members.erase(std::unique(members.begin(), members.end()), members.end());
    std::vector<NodeId> roots;
    for (const Root& each : merged.roots) roots.push_back(each.node);
    Summary reference;
    Summarizer(plan_.graph).Summarize(members, roots, reference);

    EXPECT_TRUE(merged.totals == reference.totals);
    EXPECT_TRUE(merged.roots == reference.roots);
    EXPECT_NEAR(merged.flops, reference.flops, 1e-4 * reference.flops);
    EXPECT_EQ(merged.emissions, reference.emissions);
    ASSERT_TRUE(std::ranges::equal(merged.accesses, reference.accesses, {}, &Access::key, &Access::key));
    for (size_t i = 0; i < merged.accesses.size(); ++i) {
      const Access& wanted = reference.accesses[i];
      EXPECT_NEAR(merged.accesses[i].utilization, wanted.utilization, 1e-4 * wanted.utilization);
      EXPECT_EQ(merged.accesses[i].emissions, wanted.emissions);
      EXPECT_EQ(PathsOf(merged, wanted.input), PathsOf(reference, wanted.input));
    }
  }

  std::vector<NodeId> Groups() const {
    std::vector<NodeId> found;
    std::ranges::copy_if(groups.nodes(), std::back_inserter(found), [&](NodeId node) { return groups.is_group(node); });
    return found;
  }

 private:
  static Paths PathsOf(const Summary& summary, NodeId input) {
    Paths paths = 0;
    for (const Access& each : summary.AccessesOf(input)) paths |= each.paths;
    return paths;
  }

  Module module_;
  PlanShard plan_;
  Pipeline pipeline_{plan_};

 public:
  Moves& moves = pipeline_.moves();
  GroupGraph& groups = moves.groups();
};

TEST(Summary, EqualsTheReferenceAfterEachPhase) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Planning seeded(seed);
    for (const auto phase : {FuseVertically, FuseMultiOutput}) {
      phase(seeded.moves);
      for (const NodeId each : seeded.Groups()) {
        const Summary& summary = seeded.groups.group(each).summary;
        seeded.ExpectEqualsReference(summary, {&summary});
      }
    }
  }
}

// The planner makes only the moves that pay. These are any that are legal.
TEST(Summary, EqualsTheReferenceAfterRandomMoves) {
  int moves_made = 0;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Planning seeded(seed);
    GroupGraph& groups = seeded.groups;
    std::mt19937 random(seed);
    for (int attempt = 0; attempt < 150; ++attempt) {
      const std::vector<NodeId> all = seeded.Groups();
      const NodeId producer = all[random() % all.size()];
      const NodeId value = groups.group(producer).summary.roots.front().node;
      std::vector<NodeId> partners = all;
      const bool any_partner = random() % 8 == 0;
      if (!any_partner) groups.CollectUsers(value, partners);
      const NodeId consumer = partners.empty() ? producer : partners[random() % partners.size()];
      if (consumer == producer || !groups.is_group(consumer)) continue;
      const bool copies = !any_partner && random() % 2 == 0 && seeded.moves.CanBeInlined(producer);
      OpenGroup merged;
      if (!(copies ? seeded.moves.TryInline(producer, consumer, merged)
                   : seeded.moves.TryJoin(producer, consumer, merged)))
        continue;
      seeded.ExpectEqualsReference(merged.summary, {&groups.group(producer).summary, &groups.group(consumer).summary});
      if (copies) {
        groups.MarkCopy(value, merged);
        groups.MarkCopy(value, groups.group(producer));
        groups.CopyInto(producer, consumer, merged);
      } else {
        seeded.moves.Join(producer, consumer, merged);
      }
      ++moves_made;
    }
    for (const NodeId unit : groups.nodes() | std::views::filter([&](NodeId node) { return groups.is_unit(node); })) {
      EXPECT_TRUE(
          groups.AllPredecessors(unit, [&](NodeId each) { return groups.position(each) < groups.position(unit); }));
    }
  }
  EXPECT_GT(moves_made, 10'000);
}

}  // namespace
}  // namespace hlofuse
