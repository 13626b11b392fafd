// Each elementwise op on each type, at the edges of its range.
#include <cmath>
#include <limits>

#include "gmock/gmock.h"

#include "hlofuse/emitters/emit.h"
#include "hlofuse/fusion/kernels.h"
#include "hlofuse/hlo/text/concat.h"
#include "tests/support/execution.h"
#include "tests/support/modules.h"

namespace hlofuse {
namespace {

std::vector<ElementType> ArrayTypes() {
  std::vector<ElementType> types;
  for (size_t at = 0; at <= static_cast<size_t>(ElementType::kC128); ++at)
    types.push_back(static_cast<ElementType>(at));
  return types;
}

std::vector<Element> EdgeValues(ElementType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<Element> values;
  if (type == ElementType::kPred) return {FromInteger(type, 0), FromInteger(type, 1)};
  if (IsInteger(type)) {
    const auto bits = static_cast<uint64_t>(BitWidth(type));
    const uint64_t sign = uint64_t{1} << (bits - 1);
    for (const uint64_t each : {0UL, 1UL, 2UL, 7UL, 100UL, bits - 1, bits, sign - 1, sign, ~0UL, ~2UL})
      values.push_back(FromInteger(type, each));
  } else if (IsFloating(type)) {
    for (const double each : {0.0, -0.0, 1.0, -1.0, 0.5, -0.75, 1.5, 2.5, -3.0, 17.0, 448.0, 1e-3, 1e-7, 1e-40, 3e9,
                              -1e19, kInfinity, -kInfinity, std::nan("")}) {
      values.push_back(FromDouble(type, each));
    }
  } else {
    for (const std::complex<double> each :
         {std::complex(1.0, 0.0), {0.5, -2}, {-3, 0.25}, {0.125, 0.125}, {1e-3, 1e-3}, {-0.5, -0.5}})
      values.push_back(FromComplex(type, each));
  }
  return values;
}

// Which of two zeros is the larger differs between GPUs.
constexpr double kEitherZero = 1e-9;

constexpr int kOldestAndNewest[] = {75, 90};

struct Use {
  std::string line;  // In terms of x and y.
  double ulps = 0;
};

// All that could be written, valid for the type or not.
std::vector<Use> CandidateUses(ElementType type, const std::string& size) {
  std::vector<Use> uses;
  const double inexact = IsComplex(type) ? 64 : BitWidth(type) < 32 ? 1 : 4;
  for (const char* op : {"abs", "ceil", "count-leading-zeros", "floor", "imag", "is-finite", "negate", "not", "popcnt",
                         "real", "round-nearest-afz", "round-nearest-even", "sign"}) {
    uses.push_back({Concat(op, "(x)"), IsComplex(type) ? inexact : 0});
  }
  for (const char* op : {"acos",
                         "acosh",
                         "asin",
                         "asinh",
                         "atanh",
                         "cbrt",
                         "cosh",
                         "cosine",
                         "erf",
                         "exponential",
                         "exponential-minus-one",
                         "log",
                         "log-plus-one",
                         "logistic",
                         "rsqrt",
                         "sine",
                         "sinh",
                         "sqrt",
                         "tan",
                         "tanh"}) {
    uses.push_back({Concat(op, "(x)"), inexact});
  }
  for (const char* op : {"add", "and", "complex", "divide", "mulhi", "multiply", "or", "remainder", "shift-left",
                         "shift-right-arithmetic", "shift-right-logical", "subtract", "xor"}) {
    uses.push_back({Concat(op, "(x, y)"), IsComplex(type) ? inexact : 0});
  }
  uses.insert(uses.end(), {{"atan2(x, y)", inexact},
                           {"power(x, y)", inexact},
                           {"clamp(y, x, y)", kEitherZero},
                           {"maximum(x, y)", kEitherZero},
                           {"minimum(x, y)", kEitherZero},
                           {"reduce-precision(x), exponent_bits=4, mantissa_bits=2"}});
  for (const char* direction : {"EQ", "NE", "LT", "GE"})
    uses.push_back({Concat("compare(x, y), direction=", direction)});
  if (IsFloating(type)) uses.push_back({"compare(x, y), direction=LT, type=TOTALORDER"});
  for (const ElementType to : ArrayTypes()) uses.push_back({Concat(Name(to), size, " convert(x)")});
  return uses;
}

// One fusion, with a result for each use that the planner takes.
Module EveryOp(ElementType type, size_t count, std::vector<Use>& uses) {
  const std::string size = Concat("[", count, "]");
  const std::string parameters =
      Concat("x = ", Name(type), size, " parameter(0)\ny = ", Name(type), size, " parameter(1)\n");
  uses = CandidateUses(type, size);
  std::erase_if(uses, [&](const Use& each) {
    const absl::StatusOr<Module> alone = Parse(Concat(parameters, "ROOT z = ", each.line));
    return !alone.ok() || !ListKernels(*alone, NativeH100()).kernels.front().verdict;
  });
  EXPECT_GT(uses.size(), 30);

  std::string body = parameters;
  std::string results;
  for (size_t at = 0; at < uses.size(); ++at) {
    body += Concat("z", at, " = ", uses[at].line, "\n");
    results += Concat(at == 0 ? "z" : ", z", at);
  }
  body += Concat("ROOT all = tuple(", results, ")\n");
  return ParseOrThrow(
      Concat("body {\n", body, "}\nENTRY main {\n", parameters, "ROOT f = fusion(x, y), kind=kLoop, calls=body\n}"));
}

class Types : public testing::TestWithParam<ElementType> {};

TEST_P(Types, EachOpThatThePlannerTakesMatchesTheInterpreter) {
  const std::vector<Element> edges = EdgeValues(GetParam());
  std::vector<Use> uses;
  const Module module = EveryOp(GetParam(), edges.size() * edges.size(), uses);
  Arrays arguments = RandomArguments(module, 0);
  for (size_t at = 0; at < edges.size() * edges.size(); ++at) {
    arguments[0].elements[at] = edges[at / edges.size()];
    arguments[1].elements[at] = edges[at % edges.size()];
  }
  const Arrays expected = Interpret(module, module.entry(), arguments).value();
  for (const int capability : kOldestAndNewest) {
    const Arrays found = RunOnHost(module, DeviceOfCapability(capability), arguments);
    for (size_t at = 0; at < uses.size(); ++at)
      EXPECT_EQ(FirstDifference({expected[at]}, {found[at]}, {uses[at].ulps}), "")
          << uses[at].line << " on sm_" << capability;
  }
}

// LLVM ends the program if it cannot select an instruction.
TEST_P(Types, EachOpThatThePlannerTakesCompiles) {
  std::vector<Use> uses;
  const Module module = EveryOp(GetParam(), 3, uses);
  for (const int capability : kOldestAndNewest) {
    const absl::Status status = Emit(module, DeviceOfCapability(capability)).status();
    if (absl::IsNotFound(status)) GTEST_SKIP() << status;
    EXPECT_TRUE(status.ok()) << status;
  }
}

INSTANTIATE_TEST_SUITE_P(ScalarOps, Types, testing::ValuesIn(ArrayTypes()),
                         [](const auto& each) { return std::string(Name(each.param)); });

// The values that XLA documents, so that the kernels and the interpreter cannot be wrong together.
TEST(ScalarOps, EdgesGiveXlasValues) {
  struct Case {
    const char* operands;
    const char* result;
    const char* expected;
  };
  const Case cases[] = {
      {"x = s32[3] constant({7, -2147483648, -7})\ny = s32[3] constant({0, -1, 2})", "divide(x, y)",
       "s32[3] constant({-1, -2147483648, -3})"},
      {"x = s32[3] constant({7, -2147483648, -7})\ny = s32[3] constant({0, -1, 2})", "remainder(x, y)",
       "s32[3] constant({7, 0, -1})"},
      {"x = u8[2] constant({7, 200})\ny = u8[2] constant({0, 7})", "divide(x, y)", "u8[2] constant({255, 28})"},
      {"x = s8[3] constant({-8, -8, 8})\ny = s8[3] constant({8, -1, 9})", "shift-right-arithmetic(x, y)",
       "s8[3] constant({-1, -1, 0})"},
      {"x = s32[2] constant({1, 1})\ny = s32[2] constant({32, 31})", "shift-left(x, y)",
       "s32[2] constant({0, -2147483648})"},
      {"x = f32[3] constant({nan, 1, 2})\ny = f32[3] constant({1, nan, 3})", "maximum(x, y)",
       "f32[3] constant({nan, nan, 3})"},
      {"x = f32[2] constant({nan, 1})", "compare(x, x), direction=NE", "pred[2] constant({true, false})"},
      {"x = f32[4] constant({nan, 1e10, -1e10, -1.9})", "s16[4] convert(x)", "s16[4] constant({0, 32767, -32768, -1})"},
      {"x = f32[3] constant({448, 480, 0.3})", "f8e4m3fn[3] convert(x)", "f8e4m3fn[3] constant({448, nan, 0.3125})"},
      {"x = f32[3] constant({100, 2.5, -0.25})", "f4e2m1fn[3] convert(x)", "f4e2m1fn[3] constant({6, 2, -0})"},
      {"x = s32[4] constant({1, 2, 3, 4})\ny = s32[] constant(9)", "dynamic-slice(x, y), dynamic_slice_sizes={2}",
       "s32[2] constant({3, 4})"},
      {"x = s32[3] constant({1, 2, 3})\ny = s32[] constant(-5)\nu = s32[1] constant({9})",
       "dynamic-update-slice(x, u, y)", "s32[3] constant({9, 2, 3})"},
      {"x = s32[0] constant({})\ny = s32[] constant(4)", "pad(x, y), padding=1_1", "s32[2] constant({4, 4})"},
  };
  for (const Case& each : cases) {
    const Module module = ParseOrThrow(Concat(each.operands, "\nROOT z = ", each.result));
    const Module answer = ParseOrThrow(Concat("ROOT z = ", each.expected));
    const Arrays expected = Interpret(answer, answer.entry(), {}).value();
    EXPECT_EQ(FirstDifference(expected, Interpret(module, module.entry(), {}).value()), "") << each.result;
    EXPECT_EQ(FirstDifference(expected, RunOnHost(module, H100().device(), {})), "") << each.result;
  }
}

}  // namespace
}  // namespace hlofuse
