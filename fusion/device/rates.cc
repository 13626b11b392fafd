// The rates of matrix units and of links, which no driver reports. docs/devices.md says where they come from.
#include <algorithm>
#include <cmath>
#include <utility>

#include "hlofuse/fusion/device/catalogue.h"
#include "hlofuse/fusion/device/figures.h"

namespace hlofuse {
namespace {

// Dense operations of one core in one clock. A zero is a type that the matrix units lack.
struct MatrixUnits {
  std::string_view architecture;
  double f16, bf16, tf32, f8, int8, f64;
};

// clang-format off
constexpr MatrixUnits kMatrixUnits[] = {
    {"sm_60",     0,    0,    0,     0,     0,  64},
    {"sm_70",  1024,    0,    0,     0,     0,  64},
    {"sm_75",  1024,    0,    0,     0,  2048,   4},
    {"sm_80",  2048, 2048, 1024,     0,  4096, 128},
    {"sm_86",  1024, 1024,  512,     0,  2048,   4},
    {"sm_89",  1024, 1024,  512,  2048,  2048,   4},
    {"sm_90",  4096, 4096, 2048,  8192,  8192, 256},
    {"sm_100", 8192, 8192, 4096, 16384, 16384, 128},
    {"sm_103", 8192, 8192, 4096, 16384, 16384, 128},
    {"sm_120", 1024, 1024,  512,  2048,  2048,   4},
    {"gfx90a", 1024, 1024,    0,     0,  1024, 256},
    {"gfx942", 2048, 2048, 1024,  4096,  4096, 256},
    {"gfx950", 4096, 4096,    0,  8192,  8192, 128},
};
// clang-format on

// Matrix units may run below the peak clock, so a rated figure is better than the product of the above.
struct Rating {
  std::string_view id;
  double f16_flops_per_s;
  double link_bytes_per_s;
};

constexpr Rating kRatings[] = {
    {"v100", 125e12, 150e9},     {"a100-sxm-40", 312e12, 300e9}, {"a100-sxm-80", 312e12, 300e9},
    {"h100-sxm", 989e12, 450e9}, {"h200", 989e12, 450e9},        {"b200", 2250e12, 900e9},
    {"gb200", 2500e12, 900e9},   {"b300", 2376e12, 900e9},       {"gb300", 2407e12, 900e9},
    {"mi300x", 1307e12, 448e9},  {"mi350x", 2300e12, 538e9},     {"mi355x", 2500e12, 538e9},
};

}  // namespace

void SetMatrixAndLinkRates(Device& device) {
  const auto set = [&](Figure figure, double value, FigureSource source) {
    if (device.source_of(figure) == FigureSource::kUnknown && value <= static_cast<double>(kMostFlopsPerSecond))
      SetWholeFigure(device, figure, std::llround(value), source);
  };
  const auto* rating = std::ranges::find(kRatings, device.id, &Rating::id);
  const bool is_rated = rating != std::end(kRatings);
  if (is_rated) set(Figure::kLink, rating->link_bytes_per_s, FigureSource::kCatalogue);
  const auto* units = std::ranges::find(kMatrixUnits, device.architecture, &MatrixUnits::architecture);
  if (units == std::end(kMatrixUnits)) return;
  const double core_clocks_per_s = 1e9 * device.clock_ghz * static_cast<double>(device.core_count);
  set(Figure::kF64Rate, units->f64 * core_clocks_per_s, FigureSource::kAssumed);
  if (units->f16 == 0) return;
  const double f16_rate = is_rated ? rating->f16_flops_per_s : units->f16 * core_clocks_per_s;
  for (const auto& [figure, per_clock] : {std::pair(Figure::kF16Rate, units->f16),
                                          {Figure::kBf16Rate, units->bf16},
                                          {Figure::kTf32Rate, units->tf32},
                                          {Figure::kF8Rate, units->f8},
                                          {Figure::kInt8Rate, units->int8}}) {
    set(figure, f16_rate * per_clock / units->f16, is_rated ? FigureSource::kCatalogue : FigureSource::kAssumed);
  }
}

}  // namespace hlofuse
