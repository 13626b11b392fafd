// Every reason has a case: in a file test, or here if its module is too long to write out.
#include <set>
#include <string>

#include "gmock/gmock.h"

#include "hlofuse/fusion/explain.h"
#include "hlofuse/fusion/verdict.h"
#include "hlofuse/hlo/text/concat.h"
#include "tests/support/directives.h"
#include "tests/support/modules.h"

namespace hlofuse {
namespace {

constexpr Reason kAllReasons[] = {
#define HLOFUSE_REASON(enumerator, code, message) Reason::enumerator,
#include "hlofuse/fusion/reason.def"
#undef HLOFUSE_REASON
};

// Two concatenates of `count` parameters each.
std::string WideOperands(int count) {
  std::string text;
  std::string operands[2];
  for (int i = 0; i < 2 * count; ++i) {
    text += Concat("p", i, " = f32[4] parameter(", i, ")\n");
    operands[i % 2] += Concat(i < 2 ? "p" : ", p", i);
  }
  return AnswerDirectives(
      Concat(text, "a = concatenate(", operands[0], "), dimensions={0}\nb = concatenate(", operands[1],
             "), dimensions={0}\nROOT t = tuple(a, b)\n// > FusionFitsInBudget a b\n// > join a b\n"));
}

// A chain of library calls after `a`, and another before `b`.
std::string DistantSiblings(int length) {
  std::string text = "x = f32[4] parameter(0)\ny0 = f32[4] parameter(1)\na0 = negate(x)\n";
  for (int i = 1; i <= length; ++i) {
    for (const char* chain : {"a", "y"})
      text += Concat(chain, i, " = f32[4] custom-call(", chain, i - 1, "), custom_call_target=\"f\"\n");
  }
  return AnswerDirectives(
      Concat(text, "b = add(x, y", length, ")\nROOT t = tuple(a", length, ", b)\n// > join a0 b\n"));
}

TEST(Reasons, BuffersAreLimitedTo96) {
  EXPECT_THAT(WideOperands(47), testing::EndsWith("a b\n//   yes\n// > join a b\n//   yes\n"));
  const std::string refusal = "//   too_many_buffers: it has 98 operands and outputs, and the limit is 96\n";
  EXPECT_THAT(WideOperands(48), testing::EndsWith(Concat(refusal, "// > join a b\n", refusal)));
}

TEST(Reasons, TheSearchForACycleIsLimited) {
  EXPECT_THAT(DistantSiblings(100), testing::EndsWith("//   yes\n"));
  EXPECT_THAT(DistantSiblings(5000), testing::HasSubstr("//   search_limit: "));
}

TEST(Reasons, EachHasACaseAndARowInTheManual) {
  std::string answers = WideOperands(48) + DistantSiblings(5000);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(SourcePath("tests/fusion"))) {
    if (entry.path().extension() == ".hlo") answers += ReadText(entry.path());
  }
  const std::string manual = ReadText(SourcePath("docs/reasons.md"));
  std::set<std::string_view> codes;
  for (const Reason each : std::span(kAllReasons).subspan(1)) {
    EXPECT_TRUE(codes.insert(Code(each)).second) << Code(each) << " is used twice";
    EXPECT_NE(answers.find(Concat(" ", Code(each), ": ")), std::string::npos) << Code(each) << " has no case";
    const size_t row = manual.find(Concat("| `", Code(each), "` |"));
    ASSERT_NE(row, std::string::npos) << Code(each) << " is not in the manual";
    EXPECT_THAT(manual.substr(row, manual.find('\n', row) - row),
                testing::EndsWith(Concat("| ", Remedy(each, Emitters::kXla), " |")));
  }
}

}  // namespace
}  // namespace hlofuse
