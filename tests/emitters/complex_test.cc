// The complex functions, on every pair of parts from the least number to the largest.
#include <cmath>
#include <limits>

#include "gmock/gmock.h"

#include "hlofuse/hlo/text/concat.h"
#include "tests/support/execution.h"
#include "tests/support/modules.h"

namespace hlofuse {
namespace {

using Number = std::complex<double>;

struct Precision {
  ElementType type;
  double epsilon;
  double least;
  double most;
};

template <typename Float>
constexpr Precision PrecisionOf(ElementType type) {
  using Limits = std::numeric_limits<Float>;
  return {type, Limits::epsilon(), Limits::denorm_min(), Limits::max()};
}

std::vector<Number> Grid(std::initializer_list<double> sizes) {
  std::vector<Number> grid;
  for (const double re : sizes) {
    for (const double im : sizes) grid.insert(grid.end(), {{re, im}, {-re, im}, {re, -im}, {-re, -im}});
  }
  return grid;
}

std::vector<Number> FineGrid(const Precision& of) {
  const double log = std::log(of.most);
  return Grid({0, of.least, 1000 * of.least, 1 / std::sqrt(of.most) / 1e6, 1e-5, 0.25, 0.8, 1, 1 + of.epsilon, 1.5, 3,
               25, log + 0.2, 1.2 * log, 2.1 * log, 1e9, 4 * std::sqrt(of.most), of.most / 3, of.most});
}

std::vector<Number> CoarseGrid(const Precision& of) {
  return Grid({0, 1000 * of.least, 0.3, 1.75, 4 * std::sqrt(of.most), 0.9 * of.most});
}

enum class Error : uint8_t { kOfEachPart, kOfLargerPart };

class ComplexFunctions : public testing::TestWithParam<Precision> {
 protected:
  // On each x with each y.
  static void ExpectAgreement(const std::string& call, const std::vector<Number>& xs, const std::vector<Number>& ys,
                              Error error, double ulps) {
    const Precision& precision = GetParam();
    const std::string shape = Concat(Name(precision.type), "[", xs.size() * ys.size(), "]");
    const Module module =
        ParseOrThrow(Concat("x = ", shape, " parameter(0)\ny = ", shape, " parameter(1)\nROOT z = ", call));
    Arrays arguments = RandomArguments(module, 0);
    for (size_t at = 0; at < xs.size() * ys.size(); ++at) {
      arguments[0].elements[at] = FromComplex(precision.type, xs[at / ys.size()]);
      arguments[1].elements[at] = FromComplex(precision.type, ys[at % ys.size()]);
    }
    const Array expected = Interpret(module, module.entry(), arguments).value().front();
    const Array found = RunOnHost(module, H100().device(), arguments).front();
    int failures = 0;
    for (size_t at = 0; at < found.elements.size() && failures < 3; ++at) {
      const Number want = ToComplex(expected.shape->type, expected.elements[at]);
      const Number have = ToComplex(found.shape->type, found.elements[at]);
      const auto agrees = [&](double wanted, double given) {
        // What has no value, such as the direction of an infinity, may be NaN or infinite.
        if (std::isnan(want.real()) || std::isnan(want.imag())) return !std::isfinite(std::abs(have));
        const double size =
            error == Error::kOfEachPart ? std::abs(wanted) : std::max(std::abs(want.real()), std::abs(want.imag()));
        if (error == Error::kOfLargerPart && std::isinf(size) && !std::isinf(wanted)) return !std::isnan(given);
        const auto bounded = [&](double part) { return std::clamp(part, -precision.most, precision.most); };
        return std::abs(bounded(wanted) - bounded(given)) <=
               ulps * (precision.epsilon * bounded(size) + precision.least);
      };
      if (agrees(want.real(), have.real()) && agrees(want.imag(), have.imag())) continue;
      ++failures;
      ADD_FAILURE() << call << " of " << xs[at / ys.size()] << " and " << ys[at % ys.size()] << " is " << have
                    << ", not " << want;
    }
  }
};

TEST_P(ComplexFunctions, OfOneArgumentAreRightOnAllFiniteNumbers) {
  for (const char* op : {"abs", "acos", "acosh", "asin", "asinh", "atanh", "cosh", "cosine", "exponential", "sine",
                         "sinh", "sqrt", "tan", "tanh"})
    ExpectAgreement(Concat(op, "(x)"), FineGrid(GetParam()), {0}, Error::kOfEachPart, 16);
  for (const char* op : {"cbrt", "exponential-minus-one", "log", "log-plus-one", "logistic", "rsqrt", "sign"})
    ExpectAgreement(Concat(op, "(x)"), FineGrid(GetParam()), {0}, Error::kOfLargerPart, 16);
}

TEST_P(ComplexFunctions, DivisionIsRightOnAllFiniteNumbers) {
  ExpectAgreement("divide(x, y)", CoarseGrid(GetParam()), CoarseGrid(GetParam()), Error::kOfLargerPart, 4);
}

TEST_P(ComplexFunctions, Atan2DoesNotDependOnScale) {
  for (const double scale : {1e5 * GetParam().least, 1.0, GetParam().most / 8}) {
    // None is a real multiple of a number of the grid, which would put the angle on its branch cut.
    const std::vector<Number> xs = {scale * Number(0.7, 5), scale * Number(-5, 0.7), scale * Number(-0.1, -0.2)};
    ExpectAgreement("atan2(x, y)", Grid({0.3 * scale, 2 * scale}), xs, Error::kOfLargerPart, 16);
  }
}

// The rounding of the logarithm is multiplied by its size.
TEST_P(ComplexFunctions, PowersAreRightOnAllFiniteBases) {
  ExpectAgreement("power(x, y)", CoarseGrid(GetParam()), Grid({0, 0.4, 1, 2.25}), Error::kOfLargerPart,
                  4 * std::log(GetParam().most));
}

INSTANTIATE_TEST_SUITE_P(Emitters, ComplexFunctions,
                         testing::Values(PrecisionOf<float>(ElementType::kC64),
                                         PrecisionOf<double>(ElementType::kC128)),
                         [](const auto& each) { return std::string(Name(each.param.type)); });

// So that the kernels and the interpreter cannot be wrong together.
TEST(ComplexEdges, GiveTheirKnownValues) {
  const char* cases[][4] = {
      {"exponential(x)", "88.9, 0.8", "0, 0", "2.8302845e38, 2.9141701e38"},
      {"exponential(x)", "-inf, 1", "0, 0", "0, 0"},
      {"exponential(x)", "inf, 0", "0, 0", "inf, 0"},
      {"sine(x)", "0, 100", "0, 0", "0, inf"},
      {"cosine(x)", "0, 100", "0, 0", "inf, 0"},
      {"tanh(x)", "inf, 1", "0, 0", "1, 0"},
      {"log(x)", "3e38, 3e38", "0, 0", "88.94342, 0.7853982"},
      {"log(x)", "0, 0", "0, 0", "-inf, 0"},
      {"sqrt(x)", "-4, -0", "0, 0", "0, -2"},
      {"sqrt(x)", "1, inf", "0, 0", "inf, inf"},
      {"logistic(x)", "-200, 1", "0, 0", "0, 0"},
      {"divide(x, y)", "3e38, 3e38", "3e38, 3e38", "1, 0"},
      {"divide(x, y)", "1, 1", "inf, inf", "0, 0"},
      {"power(x, y)", "0, 0", "-1, 0", "inf, nan"},
      {"power(x, y)", "0, 0", "0, 1", "nan, nan"},
      {"power(x, y)", "0, 0", "1, 1", "0, 0"},
      {"power(x, y)", "0, 0", "0, 0", "1, 0"},
      {"power(x, y)", "1, 0", "nan, 0", "1, 0"},
      {"power(x, y)", "2, 0", "100, 0", "1.2676506e30, 0"},
      {"power(x, y)", "3e38, 3e38", "0.5, 0", "1.9029767e19, 7.882388e18"},
  };
  for (const auto& [call, x, y, value] : cases) {
    SCOPED_TRACE(Concat(call, " of ", x, " and ", y));
    const Module module =
        ParseOrThrow(Concat("x = c64[] constant((", x, "))\ny = c64[] constant((", y, "))\nROOT z = ", call));
    const Module answer = ParseOrThrow(Concat("ROOT z = c64[] constant((", value, "))"));
    const Arrays expected = Interpret(answer, answer.entry(), {}).value();
    EXPECT_EQ(FirstDifference(expected, Interpret(module, module.entry(), {}).value(), {.ulps = 16}), "");
    EXPECT_EQ(FirstDifference(expected, RunOnHost(module, H100().device(), {}), {.ulps = 16}), "");
  }
}

}  // namespace
}  // namespace hlofuse
