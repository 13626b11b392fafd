// Reads and writes a device's figures by their enum, together with where each came from.
#pragma once

#include <cstdint>
#include <optional>
#include <ranges>
#include <string_view>

#include "absl/status/status.h"

#include "hlofuse/fusion/device.h"

namespace hlofuse {

inline constexpr int64_t kMostFlopsPerSecond = 1'000'000'000'000'000'000;

inline auto AllFigures() {
  return std::views::iota(size_t{0}, kFigureCount) |
         std::views::transform([](size_t index) { return static_cast<Figure>(index); });
}

// The value of any figure but the clock, which alone has a fraction.
int64_t WholeFigure(const Device& device, Figure figure);

// A value of zero or less means unknown, and changes nothing.
void SetWholeFigure(Device& device, Figure figure, int64_t value, FigureSource source);
void SetClock(Device& device, double ghz, FigureSource source);

// Sets a figure from a decimal number, with or without an exponent, unless no device could have that value.
absl::Status SetFigureFromText(Device& device, Figure figure, std::string_view text, FigureSource source);

// Copies the figure and its source.
void CopyFigure(const Device& from, Figure figure, Device& to);

}  // namespace hlofuse
