// A convolution's `dim_labels`, such as `b01f_01io->b01f`.
#pragma once

#include <optional>
#include <string_view>

#include "hlofuse/hlo/config_text.h"

namespace hlofuse {

// A letter or a digit for each dimension.
struct ConvolutionLabels {
  std::string_view input;
  std::string_view filter;
  std::string_view output;
};

inline std::optional<ConvolutionLabels> ReadConvolutionLabels(const Instruction& convolution) {
  const std::string_view text = OtherAttribute(convolution, "dim_labels");
  const size_t joint = text.find('_');
  const size_t arrow = text.find("->", joint);
  if (arrow == std::string_view::npos) return std::nullopt;
  return ConvolutionLabels{text.substr(0, joint), text.substr(joint + 1, arrow - joint - 1), text.substr(arrow + 2)};
}

}  // namespace hlofuse
