#include "hlofuse/hlo/builder.h"

#include <functional>
#include <random>
#include <string>

#include "gmock/gmock.h"

#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/verifier.h"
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

TEST(Builder, AnAttributeHasTheSyntaxOfItsOp) {
  Builder b("m");
  const InstructionId x = b.Parameter(b.Array(ElementType::kF32, {4}));
  const InstructionId moved = b.Add(Opcode::kCollectivePermute, &b.ShapeOf(x), {x}, {b.Attr("slice_sizes", "{{4}}")});
  EXPECT_THAT(Print(std::move(b).Build(moved).value()), testing::HasSubstr("slice_sizes={{4}}"));
}

TEST(Builder, KeepsNothingOfTheCallers) {
  Builder b("m");
  InstructionId root;
  {
    Builder other("other");
    const InstructionId x = b.Constant(other.Array(ElementType::kF32, {2}), std::string("{1, 2} // A comment."));
    root = b.Add(Opcode::kReverse, nullptr, {x}, {other.Attr("dimensions", "{0} // Another.")});
  }
  EXPECT_EQ(&b.ShapeOf(root), &b.Array(ElementType::kF32, {2}));
  EXPECT_THAT(
      Print(std::move(b).Build(root).value()),
      testing::AllOf(testing::HasSubstr("f32[2]{0} constant({1, 2})\n"), testing::HasSubstr("dimensions={0}\n")));
}

const Shape& NestedTuples(Builder& b, int depth, size_t width) {
  const Shape* shape = &b.Array(ElementType::kF32, {});
  while (depth-- > 0) shape = &b.TupleShape(std::vector(width, shape));
  return *shape;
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
      {[](Builder& b, InstructionId x) { return b.Elementwise(static_cast<Opcode>(255), {x}); }, "no such opcode"},
      {[](Builder& b, InstructionId x) { return b.Compare(static_cast<ComparisonDirection>(6), x, x); },
       "no such direction"},
      {[](Builder& b, InstructionId x) { return b.Callees(static_cast<AttributeKey>(255), {}), x; },
       "no such attribute"},
      {[](Builder& b, InstructionId) { return b.Parameter(Shape{.type = ElementType::kF32}); }, "not made by"},
      {[](Builder& b, InstructionId) { return b.Parameter(b.TupleShape({nullptr})); }, "not made by"},
      {[](Builder& b, InstructionId) { return b.Parameter(NestedTuples(b, 200, 1)); }, "100 levels"},
      {[](Builder& b, InstructionId) { return b.Parameter(NestedTuples(b, 4, 2000)); }, "1048576 parts"},
      {[](Builder& b, InstructionId x) { return b.Add(Opcode::kCall, nullptr, {x}, {{AttributeKey::kToApply, ""}}); },
       "does not take these computations"},
      {[](Builder& b, InstructionId x) {
         return b.Add(Opcode::kCompare, nullptr, {x, x}, {{AttributeKey::kDirection, "direction=UP"}});
       },
       "one of EQ"},
      {[](Builder& b, InstructionId x) {
         return b.Add(Opcode::kReverse, nullptr, {x}, {b.Attr("dimensions", "{0}"), b.Attr("dimensions", "{}")});
       },
       "given twice"},
      {[](Builder& b, InstructionId x) {
         return b.Add(Opcode::kNegate, nullptr, {x}, {{AttributeKey::kConstantValue, "1"}});
       },
       "only a constant"},
      {[](Builder& b, InstructionId x) {
         EXPECT_TRUE(std::move(b).Build(x).ok());
         return b.Elementwise(Opcode::kNegate, {x});  // NOLINT(bugprone-use-after-move)
       },
       "already been built"},
  };
  for (const auto& [mistake, wanted] : cases) {
    Builder b("m");
    const InstructionId root = mistake(b, b.Parameter(b.Array(ElementType::kF32, {4})));
    EXPECT_THAT(std::string(std::move(b).Build(root).status().message()), testing::HasSubstr(wanted));
  }
}

TEST(Builder, AnIdFromAnotherComputationIsAMistakeThoughItsIndexExists) {
  for (const int closed_between : {0, 1, 61, 62, 63, 200}) {
    for (const bool in_entry : {false, true}) {
      Builder b("m");
      const Shape& scalar = b.Array(ElementType::kF32, {});
      const InstructionId outer = b.Parameter(scalar);
      for (int i = 0; i < closed_between; ++i) {
        b.BeginComputation("between");
        b.EndComputation(b.Parameter(scalar));
      }
      b.BeginComputation("callee");
      const InstructionId inner = b.Parameter(scalar);
      ASSERT_EQ(inner.index(), outer.index());
      b.EndComputation(b.Elementwise(Opcode::kAdd, {inner, in_entry ? inner : outer}));
      const InstructionId root = b.Elementwise(Opcode::kAdd, {outer, in_entry ? inner : outer});
      EXPECT_THAT(std::string(std::move(b).Build(root).status().message()),
                  testing::HasSubstr("it was made in another computation"));
    }
  }
}

// Any opcode, with operands, shapes and attributes that most often do not suit it.
TEST(Builder, CallsAtRandomGiveAStatusOrAModuleThatWorks) {
  const std::pair<std::string_view, std::string_view> kAttributeTexts[] = {
      {"dimensions", "{0}"},    {"dimensions", "{1,0}"}, {"dimensions", "{-1,64}"},     {"index", "1"},
      {"slice", "{[0:9:2]}"},   {"padding", "-9_1_2"},   {"direction", "LT"},           {"kind", "kLoop"},
      {"window", "{size=2x2}"}, {"iota_dimension", "1"}, {"dynamic_slice_sizes", "{1}"}};
  int built = 0;
  for (uint32_t seed = 0; seed < 5000; ++seed) {
    std::minstd_rand random(seed + 1);
    const auto pick = [&](const auto& range) { return range[random() % std::size(range)]; };
    Builder b("m");
    const Shape* scalar = &b.Array(ElementType::kF32, {});
    const Shape* const shapes[] = {scalar, &b.Array(ElementType::kF32, {4, 4}), &b.Array(ElementType::kS32, {0}),
                                   &b.Array(ElementType::kToken, {}), &b.TupleShape({scalar, scalar})};
    b.BeginComputation("callee");
    const ComputationId callee =
        b.EndComputation(b.Elementwise(Opcode::kAdd, {b.Parameter(*scalar), b.Parameter(*scalar)}));
    const InstructionId values[] = {b.Parameter(*pick(shapes)), b.Parameter(*pick(shapes))};
    std::vector<InstructionId> operands(random() % 4);
    for (InstructionId& each : operands) each = pick(values);
    const auto [name, value] = pick(kAttributeTexts);
    std::vector attributes = {b.Attr(name, value)};
    if (random() % 3 == 0)
      attributes.push_back(b.Callees(random() % 2 == 0 ? AttributeKey::kToApply : AttributeKey::kCalls, {callee}));
    const InstructionId root = b.Add(static_cast<Opcode>(random() % std::size(kOpcodes)),
                                     random() % 2 == 0 ? pick(shapes) : nullptr, operands, attributes);
    const absl::StatusOr<Module> module = std::move(b).Build(root);
    if (!module.ok()) continue;
    ++built;
    EXPECT_EQ(Verify(Fuse(*module, H100()).value()), absl::OkStatus()) << Print(*module);
  }
  EXPECT_GT(built, 200);
}

}  // namespace
}  // namespace hlofuse
