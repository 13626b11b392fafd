// Inlining, fusion and outlining, one after the other.
#include <algorithm>
#include <cstdint>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "gmock/gmock.h"

#include "hlofuse/fusion/plan.h"
#include "hlofuse/fusion/prepare.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/rewriter.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/concat.h"
#include "tests/support/modules.h"
#include "tests/support/plan_checks.h"

namespace hlofuse {
namespace {

// Functions from two arrays to a pair of them, each of which may call those before it. The last is the entry.
class RandomProgram {
 public:
  explicit RandomProgram(uint32_t seed) : random_(seed) {
    for (function_ = 0; function_ < 4; ++function_) {
      text_ += Concat("f", function_, " {\nv0 = f32[8,8] parameter(0)\nv1 = f32[8,8] parameter(1)\n");
      for (value_ = 2; value_ < 10; ++value_) AddValue();
      text_ += Concat("ROOT pair = tuple(v", value_ - 1, ", ", Earlier(), ")\n}\n");
    }
  }

  const std::string& text() const { return text_; }

 private:
  // Mostly a recent one, so that little is dead.
  std::string Earlier() { return Concat("v", value_ - 1 - random_() % (random_() % 2 == 0 ? 2 : value_)); }

  void AddValue() {
    const std::string a = Earlier();
    const std::string operands = Concat("(", a, ", ", Earlier(), ")");
    const std::string ops[] = {"f32[8,8] custom-call" + operands + ", custom_call_target=\"k\"",
                               "subtract" + operands,
                               "multiply" + operands,
                               "tanh(" + a + ")",
                               "f32[8,8] transpose(" + a + "), dimensions={1,0}",
                               "f32[8,8] iota(), iota_dimension=0"};
    const size_t choice = random_() % (std::size(ops) + (function_ > 0 ? 3 : 0));
    if (choice < std::size(ops)) {
      const std::string edge = random_() % 8 == 0 ? Concat(", control-predecessors={", Earlier(), "}") : "";
      text_ += Concat("v", value_, " = ", ops[choice], edge, "\n");
      return;
    }
    text_ += Concat("c", value_, " = call", operands, ", to_apply=f", random_() % function_, "\n");
    text_ += Concat("v", value_, " = get-tuple-element(c", value_, "), index=", random_() % 2, "\n");
  }

  std::mt19937 random_;
  std::string text_;
  uint32_t function_ = 0;
  uint32_t value_ = 0;
};

std::vector<ComputationId> EntryCallees(const Module& module) {
  std::vector<ComputationId> callees;
  for (const Instruction& each : module[module.entry()].instructions) {
    if (each.opcode() == Opcode::kCall) callees.push_back(each.to_apply());
  }
  return callees;
}

size_t CountDistinct(const std::vector<ComputationId>& ids) { return std::set(ids.begin(), ids.end()).size(); }

Module InlinedAndFused(Module module) {
  EXPECT_EQ(Prepare(module, H100()), absl::OkStatus());
  return Fuse(module, H100()).value();
}

// Layers with a residual sum, which fusion copies into the middle of the next. Each also computes the same mask.
std::string ResidualLayers(int count, std::string_view last_op) {
  std::string text = R"(
    layer {
      x = f32[512,512] parameter(0)
      w = f32[512,512] parameter(1)
      normed = negate(x)
      attention = f32[512,512] custom-call(normed, w), custom_call_target="attend"
      rows = f32[512,512] iota(), iota_dimension=0
      mask = sign(rows)
      mixed = multiply(attention, x)
      masked = multiply(mixed, mask)
      mlp = f32[512,512] custom-call(masked, w), custom_call_target="mlp"
      ROOT sum = add(mlp, attention)
    }
    ENTRY main {
      a = f32[512,512] parameter(0)
      b = f32[512,512] parameter(1)
      x0 = add(b, a))";
  for (int i = 0; i < count; ++i)
    text += Concat("\nw", i, " = f32[512,512] parameter(", i + 2, ") x", i + 1, " = call(x", i, ", w", i,
                   "), to_apply=layer");
  return text + Concat("\nROOT out = ", last_op, "\n}");
}

TEST(Calls, ValuesAreTheSameAfterOutlining) {
  size_t restored = 0;
  for (uint32_t seed = 0; seed < 150; ++seed) {
    const RandomProgram program(seed);
    SCOPED_TRACE(program.text());
    const Module before = ParseOrThrow(program.text());
    Module unfused = before;
    ASSERT_EQ(InlineCalls(unfused), absl::OkStatus());
    Module fused = Fuse(unfused, H100()).value();
    EXPECT_TRUE(OutlineCalls(unfused).empty());
    EXPECT_EQ(EntryCallees(unfused).size(), EntryCallees(before).size());
    OutlineCalls(fused);
    restored += EntryCallees(fused).size();
    for (const Module* each : {&unfused, &fused})
      ASSERT_THAT(FindChanges(before, ParseOrThrow(Print(*each))), testing::IsEmpty());
  }
  EXPECT_GT(restored, 20);
}

// Fusion makes few cycles, so here instructions are thrown into other calls at random.
TEST(Calls, CyclesAreBrokenWhereverTheyLie) {
  size_t restored = 0;
  size_t left_inline = 0;
  for (uint32_t seed = 0; seed < 150; ++seed) {
    const Module before = ParseOrThrow(RandomProgram(seed).text());
    Module module = before;
    ASSERT_EQ(InlineCalls(module), absl::OkStatus());
    std::mt19937 random(seed);
    EditInstructions(module, module.entry(), [&](Instruction& each) {
      if (random() % 8 == 0) each.set_call_site(CallSiteId(random() % module.call_sites().size()));
    });
    left_inline += OutlineCalls(module).size();
    restored += EntryCallees(module).size();
    ASSERT_THAT(FindChanges(before, ParseOrThrow(Print(module))), testing::IsEmpty()) << seed;
  }
  EXPECT_GT(std::min(restored, left_inline), 100);
}

TEST(Calls, EqualLayersAreFusedAcrossCallsAndKeepOneCopy) {
  const Module before = ParseOrThrow(ResidualLayers(96, "sine(x96)"));
  Module module = InlinedAndFused(before);
  EXPECT_TRUE(OutlineCalls(module).empty());
  EXPECT_EQ(EntryCallees(module).size(), 96);
  EXPECT_EQ(CountDistinct(EntryCallees(module)), 1);
  EXPECT_THAT(FindChanges(before, ParseOrThrow(Print(module))), testing::IsEmpty());
}

TEST(Calls, CopiesThatFuseDifferentlyStayApart) {
  // Only the last layer's sum has nothing outside to fuse with.
  const std::string text = ResidualLayers(3, R"(f32[512,512] custom-call(x3), custom_call_target="loss")");
  Module module = InlinedAndFused(ParseOrThrow(text));
  OutlineCalls(module);
  EXPECT_EQ(EntryCallees(module).size(), 3);
  EXPECT_EQ(CountDistinct(EntryCallees(module)), 2);
}

TEST(Calls, AKernelIsFromTheFunctionThatHoldsAllOfItsWork) {
  const Module module = InlinedAndFused(ParseOrThrow(ReadText(SourcePath("tests/hlo/passes/outline_layers.hlo"))));
  std::vector<std::string_view> functions;
  for (const InstructionId id : module[module.entry()].ids()) {
    const InstructionView each(module, {module.entry(), id});
    if (each.is_fusion()) functions.push_back(InlinedFrom(each));
  }
  EXPECT_THAT(functions, testing::ElementsAre("", "layer", "", "layer", "", "layer", ""));
}

TEST(Calls, AnElidedConstantEqualsOnlyItsOwnCopies) {
  Module module = ParseOrThrow(R"(
    f { ROOT k = f32[99] constant({...}) }
    g { ROOT k = f32[99] constant({...}) }
    ENTRY main { a = call(), to_apply=f  b = call(), to_apply=f  c = call(), to_apply=g  ROOT t = tuple(a, b, c) })");
  ASSERT_EQ(InlineCalls(module), absl::OkStatus());
  OutlineCalls(module);
  EXPECT_EQ(EntryCallees(module).size(), 3);
  EXPECT_EQ(CountDistinct(EntryCallees(module)), 2);
}

}  // namespace
}  // namespace hlofuse
