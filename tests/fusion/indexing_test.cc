#include "hlofuse/fusion/indexing.h"

#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"

#include "hlofuse/fusion/backend.h"
#include "hlofuse/hlo/interpreter.h"
#include "hlofuse/hlo/text/concat.h"
#include "tests/support/modules.h"
#include "tests/support/random_module.h"

namespace hlofuse {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Of a module that is one group.
std::vector<std::string> DescribeMaps(const std::string& text, const Target& target = NativeH100()) {
  const Module module = ParseOrThrow(text);
  const Plan plan = PlanFusion(module, target).value();
  EXPECT_EQ(plan.groups().size(), 1);
  const Group& group = plan.groups().front();
  std::vector<std::string> lines;
  const std::vector<IndexMap> maps = IndexMapsOf(plan, group).value();
  for (const IndexMap& map : maps) {
    const auto append = [](std::string* out, const IndexExpression& each) { *out += each.ToString(); };
    std::string& line = lines.emplace_back(
        Concat(module[group.inputs()[map.input]].name(), "[", absl::StrJoin(map.index, ", ", append), "]"));
    for (const IndexMap::Variable& each : map.variables) {
      if (each.kind != IndexMap::Variable::Kind::kOfRoot)
        line += Concat(each.kind == IndexMap::Variable::Kind::kRange ? " all of " : " one of ", each.size);
    }
    for (const auto& [expression, low, high] : map.constraints)
      line += Concat(" if ", low, " <= ", expression.ToString(), " <= ", high);
  }
  return lines;
}

TEST(IndexMaps, FollowAReductionUnderABroadcast) {
  EXPECT_THAT(DescribeMaps(R"(sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT s = add(a, b) }
    ENTRY main {
      x = f32[4096,256] parameter(0)
      total = reduce(x, f32[] constant(0)), dimensions={1}, to_apply=sum
      totals = f32[4096,256] broadcast(total), dimensions={0}
      ROOT y = divide(x, totals)
    })"),
              ElementsAre("x[v0, v1]", "x[v0, v2] all of 256"));
}

TEST(IndexMaps, SayWhereDataOrPaddingDecide) {
  EXPECT_THAT(DescribeMaps(R"(x = f32[10,6] parameter(0)
    at = s32[] parameter(1)
    window = dynamic-slice(x, at, at), dynamic_slice_sizes={4,6}
    flat = f32[24] bitcast(window)
    ROOT y = pad(flat, f32[] constant(0)), padding=0_8)"),
              ElementsAre("x[v0 / 6 + v1, v0 % 6] one of 7 if 0 <= v0 <= 23", "at[] if 0 <= v0 <= 23"));
}

TEST(IndexMaps, ReachThroughABackendsProduct) {
  const Backend backend{
      .matchers = {{"any", [](const GroupView&) { return std::optional(LaunchShape()); }}},
      .extra_ops = [](InstructionView op) { return op->opcode() == Opcode::kDot ? std::optional(1e6) : std::nullopt; }};
  EXPECT_THAT(DescribeMaps(R"(a = f32[2,8,16] parameter(0)
    b = f32[2,16,4] parameter(1)
    ROOT c = dot(a, b), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1})",
                           Target::Custom(H100().device(), backend)),
              ElementsAre("a[v0, v1, v3] all of 16", "b[v0, v3, v2] all of 16"));
}

// Ops that only move elements, on an array whose elements are their own places.
std::string RandomMoves(uint32_t seed) {
  constexpr const char* kMoves[] = {
      "$ = s32[6,6] transpose(@), dimensions={1,0}",
      "$ = reverse(@), dimensions={0}",
      "$a = s32[4,9] reshape(@)\n$b = s32[9,4] transpose($a), dimensions={1,0}\n$ = s32[6,6] reshape($b)",
      "$a = slice(@), slice={[0:6], [1:6:2]}\n$ = pad($a, none), padding=0_0x1_0_1",
      "$a = slice(@), slice={[0:2], [0:6]}\n$b = slice(@), slice={[2:6], [0:6]}\n$ = concatenate($b,$a),dimensions={0}",
      "$a = slice(@), slice={[3:4], [0:6]}\n$b = s32[6] bitcast($a)\n$ = s32[6,6] broadcast($b), dimensions={0}",
  };
  std::mt19937 random(seed);
  std::string body = "v0 = s32[6,6] parameter(0)\nnone = s32[] constant(-1)\n";
  for (int at = 0; at < 4; ++at) {
    body +=
        absl::StrReplaceAll(kMoves[random() % std::size(kMoves)], {{"$", Concat("v", at + 1)}, {"@", Concat("v", at)}});
    body += "\n";
  }
  return Concat("moves {\n", body, "}\nENTRY main {\nx = s32[6,6] parameter(0)\n",
                "ROOT y = s32[6,6] fusion(x), kind=kLoop, calls=moves\n}");
}

TEST(IndexMaps, NameTheElementsThatTheInterpreterMoves) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = ParseOrThrow(RandomMoves(seed));
    Array places(&Named(module, "x")->shape(), {});
    for (uint64_t at = 0; at < 36; ++at) places.elements.push_back({at});
    const Array moved = Interpret(module, module.entry(), {&places, 1}).value().front();
    const Plan plan = PlanFusion(module, NativeH100()).value();
    const std::vector<IndexMap> maps = IndexMapsOf(plan, plan.groups().front()).value();
    for (int64_t at = 0; at < 36; ++at) {
      const int64_t index[] = {at / 6, at % 6};
      std::vector<int64_t> read;
      for (const IndexMap& map : maps) {
        const auto holds = [&](const IndexMap::Constraint& each) {
          return each.expression.Evaluate(index) >= each.low && each.expression.Evaluate(index) <= each.high;
        };
        if (std::ranges::all_of(map.constraints, holds))
          read.push_back(6 * map.index[0].Evaluate(index) + map.index[1].Evaluate(index));
      }
      const auto expected = static_cast<int32_t>(moved.elements[static_cast<size_t>(at)].bits);
      EXPECT_EQ(read, expected < 0 ? std::vector<int64_t>() : std::vector<int64_t>{expected}) << at;
    }
  }
}

TEST(Tiling, OfATransposeIsSquare) {
  const Module module = ParseOrThrow("x = f32[512,1024] parameter(0) y = f32[1024,512] transpose(x), dimensions={1,0}");
  const Plan plan = PlanFusion(module, H100()).value();
  const ResultTiling tiling = TilingOf(plan, plan.groups().front()).value().front();
  EXPECT_THAT(tiling.sizes, ElementsAre(1024, 512));
  EXPECT_THAT(tiling.tile, ElementsAre(32, 32));
  EXPECT_THAT(std::string(TilingOf(plan, Group(plan.groups().front())).status().message()), HasSubstr("a copy"));
}

TEST(Indexing, AnswersForEveryGroupOfARandomPlan) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const Module module = RandomModule(seed, 60);
    const Plan plan = PlanFusion(module, seed % 2 == 0 ? H100() : NativeH100()).value();
    for (const Group& group : plan.groups()) {
      const std::vector<IndexMap> maps = IndexMapsOf(plan, group).value();
      for (const IndexMap& each : maps) EXPECT_EQ(each.index.size(), module[group.inputs()[each.input]].shape().rank());
      const std::vector<ResultTiling> tilings = TilingOf(plan, group).value();
      for (const ResultTiling& each : tilings) EXPECT_EQ(each.tile.size(), each.sizes.size());
    }
  }
}

}  // namespace
}  // namespace hlofuse
