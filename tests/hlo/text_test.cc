// Reading and printing: round trips, text as users hold it, damaged text, and the limits.
#include <map>
#include <random>
#include <regex>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"

#include "hlofuse/fusion/kernels.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verifier.h"
#include "tests/support/modules.h"
#include "tests/support/plan_checks.h"
#include "tests/support/random_module.h"

namespace hlofuse {
namespace {

using testing::HasSubstr;

const char* const kCleanText =
    "HloModule m\n\nENTRY main {\n  x = f32[8] parameter(0)\n  ROOT y = f32[8] negate(x)\n}\n";

std::string ErrorOf(std::string text) { return std::string(Parse(std::move(text), "t").status().message()); }

std::string Repeated(std::string_view text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

TEST(Text, PrintingRoundTrips) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const Module module = RandomModule(seed, 50);
    for (const std::string& text : {Print(module), Print(Fuse(module, H100()).value())}) {
      EXPECT_EQ(Print(ParseOrThrow(text)), text) << seed;
    }
  }
}

TEST(Text, ADumpComesBackByteForByteBlankLinesAside) {
  const auto without_blank_lines = [](std::string text) {
    text.erase(std::unique(text.begin(), text.end(), [](char a, char b) { return a == '\n' && b == '\n'; }),
               text.end());
    return text;
  };
  const std::string dump = ReadText(SourcePath("examples/gpt2_train.hlo"));
  EXPECT_TRUE(without_blank_lines(Print(ParseOrThrow(dump))) == without_blank_lines(dump));
}

// As XLA prints from jaxlib 0.11 on: `%tuple#0` in place of each get-tuple-element but a root.
std::string WithCompactElements(const Module& module) {
  std::map<std::string, std::string> uses;
  std::string text;
  const std::string printed = Print(module);
  for (const absl::string_view whole : absl::StrSplit(printed, '\n')) {
    const std::string line = absl::StrReplaceAll(whole, uses);
    std::smatch found;
    static const std::regex kElement(R"(  (%\S+) = .* get-tuple-element\((%\S+)\), index=(\d+))");
    if (!absl::StrContains(line, "get-tuple-element(") || !std::regex_match(line, found, kElement)) {
      text += line + "\n";
      continue;
    }
    for (const char* next : {",", ")", "}"}) uses[found.str(1) + next] = found.str(2) + "#" + found.str(3) + next;
  }
  return text;
}

TEST(Text, CompactTupleElementsGiveTheKernelsOfTheLongForm) {
  const auto kernels = [](const Module& module) {
    std::map<std::string_view, double> bytes;
    for (const Kernel& each : ListKernels(module, H100()).kernels)
      bytes[module[each.instruction].name()] = each.cost.bytes();
    return bytes;
  };
  int with_elements = 0;
  for (uint32_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    const Module fused = Fuse(RandomModule(seed, 50), H100()).value();
    const std::string text = WithCompactElements(fused);
    with_elements += absl::StrContains(text, "#") ? 1 : 0;
    const Module compact = ParseOrThrow(text);
    EXPECT_EQ(kernels(compact), kernels(fused));
    EXPECT_THAT(FindChanges(fused, compact), testing::IsEmpty());
    const std::string printed = Print(Fuse(compact, H100()).value());
    EXPECT_THAT(printed, testing::Not(HasSubstr("#")));
    EXPECT_EQ(Parse(printed).status(), absl::OkStatus());
  }
  EXPECT_GT(with_elements, 25);
}

TEST(Text, EveryOpcodeAndElementTypeIsFoundByItsName) {
  for (const OpcodeInfo& each : kOpcodes) EXPECT_EQ(Name(OpcodeNamed(each.name).value_or(Opcode::kXor)), each.name);
  for (const ElementTypeInfo& each : std::span(kElementTypes).first(static_cast<size_t>(ElementType::kTuple))) {
    EXPECT_EQ(Name(Named(ParseOrThrow(Concat("p = ", each.name, "[] parameter(0)")), "p")->shape().type), each.name);
  }
}

TEST(Text, SavedAndPastedFormsReadAsTheCleanOne) {
  const std::string log = "I0000 00:00:1700000000.000001    4242 dump.cc:100] ";
  for (const std::string& form : {
           Concat("\xEF\xBB\xBF", kCleanText),
           absl::StrReplaceAll(kCleanText, {{"\n", "\r\n"}}),
           absl::StrReplaceAll(kCleanText, {{"\n", "\r"}}),
           absl::StrReplaceAll(kCleanText, {{"\n", " "}}),
           absl::StrReplaceAll(kCleanText, {{" ", "\t"}}),
           absl::StrReplaceAll(kCleanText, {{"\n", " // a note\n"}}),
           Concat("Why is this slow?\n```hlo\n", kCleanText, "```\nThanks.\n"),
           log + absl::StrReplaceAll(kCleanText, {{"\n", "\n" + log}}),
           log + kCleanText,
       }) {
    EXPECT_EQ(Print(ParseOrThrow(form)), Print(ParseOrThrow(kCleanText))) << form;
  }
}

TEST(Text, AMistakeInAFencedBlockKeepsItsLine) {
  EXPECT_THAT(ErrorOf("Look:\r\n```\r\nx = f32[8] parameter(0)\r\ny = f32[8] negate(z)\r\n```\r\n"),
              testing::StartsWith("t:4:19: error"));
}

TEST(Text, OtherFormatsAreNamed) {
  EXPECT_THAT(ErrorOf("module @jit_f {\n func.func public @main() {}\n}"), HasSubstr("StableHLO"));
  EXPECT_THAT(ErrorOf("{ lambda ; a:f32[4]. let b:f32[4] = exp a in (b,) }"), HasSubstr("jaxpr"));
  EXPECT_THAT(ErrorOf(std::string("\xFF\xFEH\0l\0o\0", 8)), HasSubstr("UTF-16"));
  EXPECT_THAT(ErrorOf("\n\x05jit_f\x12\x06main.1"), HasSubstr("binary"));
  EXPECT_THAT(ErrorOf(R"('HloModule m\n\nENTRY e {}')"), HasSubstr("print()"));
  EXPECT_THAT(ErrorOf("\x1b[32mHloModule m\x1b[0m"), HasSubstr("colour"));
  EXPECT_THAT(ErrorOf(""), HasSubstr("no computation"));
}

TEST(Text, AnErrorCannotDriveATerminalOrFillIt) {
  const std::string message =
      ErrorOf(Concat("x = f32[] parameter(0), a=\"", Repeated("z", 5000), "\" \x1b[2J ", Repeated("z", 5000)));
  EXPECT_THAT(message, testing::Not(HasSubstr("\x1b")));
  EXPECT_LT(message.size(), 600);
}

TEST(Text, InputPastALimitIsRefusedByName) {
  std::string doubling = "t0 = f32[] parameter(0)\n";
  for (int i = 1; i < 60; ++i) doubling += Concat("t", i, " = tuple(t", i - 1, ", t", i - 1, ")\n");
  for (const std::string& text : {
           Concat("x = f32[1", Repeated(",1", 64), "] parameter(0)"),
           Concat("x = ", Repeated("(", 100'000), "f32[]", Repeated(")", 100'000), " parameter(0)"),
           Concat("x = ", Repeated("f32[] negate(", 100'000)),
           Repeated("x = f32[] call(), to_apply={", 100'000),
           Concat("x = f32[] parameter(0)", Repeated(", a=1", 2000)),
           std::string("x = f32[4294967296,4294967296] parameter(0)"),
           doubling,
       }) {
    EXPECT_THAT(ErrorOf(text), HasSubstr("limit")) << text.substr(0, 60);
  }
}

// Whatever is accepted goes through the rest of the library, which relies on the verifier.
TEST(Text, DamagedTextGivesAnErrorWithALineOrAModuleThatWorks) {
  const std::string_view kReplacements[] = {"",   "0", "1",  "3", "-1", "9223372036854775807", ",", "{", "}", "(",
                                            "\"", "?", "<=", " ", "x"};
  int accepted = 0;
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const Module original = RandomModule(seed, 14);
    const std::string text = Print(seed % 2 == 0 ? original : Fuse(original, H100()).value());
    std::mt19937 random(seed);
    for (int attempt = 0; attempt < 200; ++attempt) {
      std::string damaged = text;
      const size_t at =
          attempt % 2 == 0 ? random() % text.size() : text.find_first_of("0123456789", random() % text.size());
      const size_t length = attempt % 20 == 0 ? text.size() : random() % 3;
      damaged.replace(std::min(at, text.size()), length, kReplacements[random() % std::size(kReplacements)]);
      const absl::StatusOr<Module> module = Parse(damaged, "t");
      if (!module.ok()) {
        EXPECT_THAT(std::string(module.status().message()), testing::ContainsRegex("^t:[0-9]+:[0-9]+: error: "));
        continue;
      }
      ++accepted;
      const Module fused = Fuse(*module, H100()).value();
      ListKernels(fused, H100());
      EXPECT_EQ(Parse(Print(fused)).status(), absl::OkStatus()) << damaged;
    }
  }
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace hlofuse
