#include "hlofuse/hlo/builder.h"

#include <functional>
#include <string>

#include "gmock/gmock.h"

#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/printer.h"
#include "tests/support/modules.h"

namespace hlofuse {
namespace {

TEST(Builder, GroupsMapBackToTheIdsThatItGave) {
  Builder b("layer");
  const Shape& shape = b.Array(ElementType::kF32, {128, 512});
  const InstructionId x = b.Parameter(shape);
  const InstructionId product = b.Opaque(shape, {x});
  const InstructionId sum = b.Elementwise(Opcode::kAdd, {product, x});
  const InstructionId half = b.Convert(sum, ElementType::kF16);
  const Module module = std::move(b).Build(half).value();
  const auto ref = [&](InstructionId id) { return InstructionRef{module.entry(), id}; };

  const Plan plan = PlanFusion(module, H100()).value();
  ASSERT_EQ(plan.groups().size(), 1);
  const Group& group = plan.groups().front();
  EXPECT_TRUE(std::ranges::equal(group.members(), std::vector{ref(sum), ref(half)}));
  EXPECT_TRUE(std::ranges::equal(group.inputs(), std::vector{ref(x), ref(product)}));
  EXPECT_TRUE(std::ranges::equal(group.roots(), std::vector{ref(half)}));
  EXPECT_EQ(group.cost().bytes(), 128 * 512 * (4 + 4 + 2));
  EXPECT_EQ(group.kernel().block_count() * group.kernel().threads_per_block, 128 * 512);
}

TEST(Builder, InfersShapesAndWritesAttributesThatParse) {
  Builder b("1 odd name");
  const InstructionId x = b.Parameter(b.Array(ElementType::kF32, {10, 6}));
  const InstructionId slice = b.Slice(x, {{1, 10, 4}, {0, 6, 1}});
  const InstructionId pad = b.Pad(slice, b.Constant(b.Array(ElementType::kF32, {}), "-inf"), {{1, 0, 2}, {0, -1, 0}});
  const InstructionId less = b.Compare(ComparisonDirection::kLt, pad, pad);
  EXPECT_EQ(b.ShapeOf(slice).text, "f32[3,6]{1,0}");
  EXPECT_EQ(b.ShapeOf(less).text, "pred[8,5]{1,0}");
  const std::string text = Print(std::move(b).Build(less).value());
  EXPECT_EQ(Print(ParseOrThrow(text)), text);
}

TEST(Builder, AMistakeComesBackFromBuild) {
  using Mistake = std::function<InstructionId(Builder&, InstructionId)>;
  const std::pair<Mistake, std::string> cases[] = {
      {[](Builder& b, InstructionId x) { return b.Elementwise(Opcode::kAdd, {x}); }, "takes 2 operands"},
      {[](Builder& b, InstructionId x) { return b.Elementwise(Opcode::kAdd, {x, InstructionId(9)}); },
       "does not belong"},
      {[](Builder& b, InstructionId x) { return b.Reshape(x, {5}); }, "number of elements"},
      {[](Builder& b, InstructionId x) { return b.Broadcast(x, {-4}, {0}); }, "negative"},
      {[](Builder& b, InstructionId x) { return b.Reduce(x, x, {0}, ComputationId(7)); }, "not of this module"},
      {[](Builder& b, InstructionId x) { return b.Constant(b.ShapeOf(x), "{1, 2}"); }, "has 2 items"},
      {[](Builder& b, InstructionId x) { return b.Add(Opcode::kReverse, nullptr, {x}, {b.Attr("dimensions", "0")}); },
       "expected '{'"},
      {[](Builder& b, InstructionId x) { return b.EndComputation(x), x; }, "without BeginComputation"},
      {[](Builder& b, InstructionId x) { return b.BeginComputation("open"), x; }, "still open"},
  };
  for (const auto& [mistake, wanted] : cases) {
    Builder b("m");
    const InstructionId root = mistake(b, b.Parameter(b.Array(ElementType::kF32, {4})));
    EXPECT_THAT(std::string(std::move(b).Build(root).status().message()), testing::HasSubstr(wanted));
  }
}

}  // namespace
}  // namespace hlofuse
