// Each GPU gets the fastest instructions that it has, and the same values from those that stand in for the others.
#include <cmath>

#include "gmock/gmock.h"

#include "hlofuse/emitters/emit.h"
#include "hlofuse/hlo/text/concat.h"
#include "tests/support/execution.h"
#include "tests/support/modules.h"

namespace hlofuse {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr int kCapabilities[] = {75, 80, 89, 90};

std::string PtxFor(const Module& module, int capability = 90) {
  const launch::Program program = Emit(module, DeviceOfCapability(capability)).value();
  return program.files.at(program.manifest.kernels.back().file);
}

Module OneOp(const std::string& type, const std::string& op, int64_t size = 1 << 20) {
  const std::string shape = Concat(type, "[", size, "]");
  return ParseOrThrow(Concat("x = ", shape, " parameter(0)\ny = ", shape, " parameter(1)\nROOT z = ", op));
}

Module Conversion(const std::string& from, const std::string& to, int64_t size = 1 << 20) {
  return OneOp(from, Concat(to, "[", size, "] convert(x)"), size);
}

void ExpectInterpretersValues(const Module& module, const Arrays& arguments) {
  const Arrays expected = Interpret(module, module.entry(), arguments).value();
  for (const int capability : kCapabilities) {
    EXPECT_EQ(FirstDifference(expected, RunOnHost(module, DeviceOfCapability(capability), arguments)), "")
        << "sm_" << capability;
  }
}

// x runs through every code of its type, and so does y in another order.
Arrays AllCodes(const Module& module) {
  Arrays arguments = RandomArguments(module, 0);
  const uint64_t mask = (uint64_t{1} << BitWidth(arguments[0].shape->type)) - 1;
  for (uint64_t at = 0; at < arguments[0].elements.size(); ++at) {
    arguments[0].elements[at].bits = at & mask;
    arguments[1].elements[at].bits = (at * 40503 + (at >> 8)) & mask;
  }
  return arguments;
}

TEST(Instructions, NarrowFloatsAreRoundedInPairs) {
  for (const int64_t size : {1, 1 << 20}) {
    EXPECT_THAT(PtxFor(Conversion("f32", "bf16", size), 80),
                AllOf(HasSubstr("cvt.rn.bf16x2.f32"), Not(HasSubstr("cvt.rn.bf16.f32"))));
  }
  EXPECT_THAT(PtxFor(Conversion("f32", "f16"), 80), HasSubstr("cvt.rn.f16x2.f32"));
  EXPECT_THAT(PtxFor(Conversion("f32", "f8e4m3fn"), 89), HasSubstr("cvt.rn.satfinite.e4m3x2.f32"));
  EXPECT_THAT(PtxFor(Conversion("bf16", "f8e5m2")), HasSubstr("cvt.rn.satfinite.e5m2x2.f32"));
  EXPECT_THAT(PtxFor(Conversion("f8e4m3fn", "f32")), HasSubstr("cvt.rn.f16x2.e4m3x2"));
  EXPECT_THAT(PtxFor(Conversion("f32", "bf16"), 75), Not(HasSubstr("x2")));
  EXPECT_THAT(PtxFor(Conversion("f32", "f8e4m3fn"), 86), Not(HasSubstr("x2")));
}

TEST(Instructions, PairsStayPackedFromLoadToStore) {
  const auto unpacks = ContainsRegex(R"(\.f32|\.u16|\.b16)");
  for (const char* op : {"add(x, y)", "subtract(x, y)", "multiply(x, y)"}) {
    EXPECT_THAT(PtxFor(OneOp("bf16", op), 80), AllOf(HasSubstr("fma.rn.bf16x2"), Not(unpacks))) << op;
    EXPECT_THAT(PtxFor(OneOp("f16", op), 75), AllOf(HasSubstr("fma.rn.f16x2"), Not(unpacks))) << op;
  }
  EXPECT_THAT(PtxFor(OneOp("bf16", "maximum(x, y)")), AllOf(HasSubstr("max.NaN.bf16x2"), Not(unpacks)));
  EXPECT_THAT(PtxFor(OneOp("f16", "negate(x)")), Not(unpacks));
}

TEST(Instructions, EveryCodeConvertsAsInTheInterpreter) {
  for (const auto& [from, to] : {std::pair("f16", "f8e4m3fn"),
                                 {"f16", "f8e5m2"},
                                 {"bf16", "f8e4m3fn"},
                                 {"bf16", "f8e5m2"},
                                 {"f16", "bf16"},
                                 {"bf16", "f16"},
                                 {"f8e4m3fn", "f32"},
                                 {"f8e5m2", "f32"},
                                 {"bf16", "s8"},
                                 {"f16", "u4"}}) {
    SCOPED_TRACE(Concat(from, " to ", to));
    const Module module = Conversion(from, to, 1 << 16);
    ExpectInterpretersValues(module, AllCodes(module));
  }
}

TEST(Instructions, PackedArithmeticRoundsAsF32Does) {
  for (const char* type : {"f16", "bf16"}) {
    for (const char* op : {"add(x, y)", "subtract(x, y)", "multiply(x, y)"}) {
      SCOPED_TRACE(Concat(type, " ", op));
      const Module module = OneOp(type, op, 1 << 16);
      ExpectInterpretersValues(module, AllCodes(module));
    }
  }
}

TEST(Instructions, OnlyWhatXlaApproximatesIsApproximated) {
  EXPECT_THAT(PtxFor(OneOp("f32", "divide(x, y)")), HasSubstr("div.full.f32"));
  EXPECT_THAT(PtxFor(OneOp("f32", "sqrt(x)")), HasSubstr("sqrt.approx.f32"));
  EXPECT_THAT(PtxFor(OneOp("bf16", "exponential(x)")), HasSubstr("ex2.approx.f32"));
  EXPECT_THAT(PtxFor(OneOp("f16", "log(x)")), HasSubstr("lg2.approx.f32"));
  EXPECT_THAT(PtxFor(OneOp("f64", "divide(x, y)")), HasSubstr("div.rn.f64"));
  EXPECT_THAT(PtxFor(OneOp("f64", "sqrt(x)")), HasSubstr("sqrt.rn.f64"));
}

// The host runner cannot show these two: it does not go through NVPTX, and its conversions keep a NaN's sign.
TEST(Instructions, OneBitConversionsAvoidThoseOfLlvm) {
  EXPECT_THAT(PtxFor(Conversion("f32", "u1")), ContainsRegex("setp.ge.f32[^;]*0f3F800000"));
  EXPECT_THAT(PtxFor(Conversion("f64", "s1")), ContainsRegex("setp.le.f64[^;]*0dBFF0000000000000"));
  EXPECT_THAT(PtxFor(Conversion("s1", "f32")), AllOf(HasSubstr("0fBF800000"), Not(HasSubstr("0f3F800000"))));
}

TEST(Instructions, ATotalOrderComparesBits) {
  for (const char* type : {"f16", "bf16", "f8e5m2", "f8e4m3fn", "f8e4m3fnuz", "f8e8m0fnu"}) {
    SCOPED_TRACE(type);
    const Module module = OneOp(type, "compare(x, y), direction=LT, type=TOTALORDER", 1 << 16);
    EXPECT_THAT(PtxFor(module), Not(ContainsRegex(R"(\.f16|\.f32)")));
    ExpectInterpretersValues(module, AllCodes(module));
  }
  const Module nans = OneOp("f16", "compare(x, y), direction=LT, type=TOTALORDER", 4);
  Arrays arguments = RandomArguments(nans, 0);
  arguments[0].elements = {{0xfe00}, {0x7e00}, {0xfe01}, {0x7e00}};
  arguments[1].elements = {{0xfc00}, {0x7e01}, {0xfe00}, {0x7c00}};
  EXPECT_EQ(RunOnHost(nans, H100().device(), arguments).front().elements, (std::vector<Element>{{1}, {1}, {1}, {0}}));
}

TEST(Instructions, AnAddressIsOneWideMultiplication) {
  EXPECT_THAT(PtxFor(OneOp("f32", "add(x, y)")), AllOf(HasSubstr("mul.wide.s32"), Not(HasSubstr("shl.b64"))));
}

// Adds 600 windows of `width` into rows of `columns`. The indices give the row, and also the column if `anywhere`.
Module ScatterAdd(const std::string& type, int rows, int columns, int width, bool anywhere = false) {
  return ParseOrThrow(
      Concat("sum {\na = ", type, "[] parameter(0)\nb = ", type, "[] parameter(1)\nROOT c = add(a, b)\n}\n",
             "ENTRY main {\nx = ", type, "[", rows, ",", columns, "] parameter(0)\ni = s32[600,", anywhere ? 2 : 1,
             "] parameter(1)\nu = ", type, "[600,1,", width, "] parameter(2)\n",
             "ROOT s = scatter(x, i, u), update_window_dims={1,2}, inserted_window_dims={}, ",
             "index_vector_dim=1, to_apply=sum, scatter_dims_to_operand_dims=", anywhere ? "{0,1}" : "{0}", "\n}"));
}

TEST(Instructions, ScattersAddWithoutALoopAndAsManyAsTheGpuCan) {
  const auto has_only = [](const char* add) { return AllOf(HasSubstr(add), Not(HasSubstr(".cas"))); };
  EXPECT_THAT(PtxFor(ScatterAdd("f32", 30, 1024, 1024)), has_only("red.global.add.v4.f32"));
  EXPECT_THAT(PtxFor(ScatterAdd("f32", 30, 1024, 1024), 80), has_only("red.global.add.f32"));
  EXPECT_THAT(PtxFor(ScatterAdd("bf16", 30, 1024, 1024)), has_only("red.global.add.noftz.v4.bf16x2"));
  EXPECT_THAT(PtxFor(ScatterAdd("bf16", 30, 33, 33)), has_only("red.global.add.noftz.bf16x2"));
  EXPECT_THAT(PtxFor(ScatterAdd("bf16", 31, 33, 33)), has_only("red.global.add.noftz.bf16 "));
  EXPECT_THAT(PtxFor(ScatterAdd("f16", 30, 1024, 1024), 75), has_only("red.global.add.noftz.f16x2"));
  EXPECT_THAT(PtxFor(ScatterAdd("bf16", 30, 1024, 1024), 80), HasSubstr(".cas"));
}

TEST(Instructions, ScattersAddToTheirOwnElementsAlone) {
  for (const char* type : {"f32", "f16", "bf16"}) {
    for (const Module& module : {ScatterAdd(type, 30, 64, 64), ScatterAdd(type, 30, 12, 8),
                                 ScatterAdd(type, 31, 33, 33), ScatterAdd(type, 30, 64, 8, /*anywhere=*/true)}) {
      SCOPED_TRACE(module[module.entry()].result_shape().text);
      // Small whole numbers give one sum in any order. An element that gets no update keeps even its sign of zero.
      Arrays arguments = RandomArguments(module, 0);
      const ElementType element_type = arguments[0].shape->type;
      for (Element& each : arguments[0].elements) each = FromDouble(element_type, -0.0);
      for (Element& each : arguments[2].elements)
        each = FromDouble(element_type, std::ceil(4 * ToDouble(element_type, each)));
      ExpectInterpretersValues(module, arguments);
    }
  }
}

}  // namespace
}  // namespace hlofuse
