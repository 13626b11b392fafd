// The arithmetic of matmuls, convolutions and attention, in whichever form a module holds them.
#pragma once

#include <optional>

#include "hlofuse/fusion/step/work.h"

namespace hlofuse {

struct MatrixProduct {
  CallKind kind;
  double flops;  // Two for each multiply-add. Zero if its description cannot be read.
};

// Nothing if the instruction is no product.
std::optional<MatrixProduct> AsProduct(InstructionView instruction);

// The device's rate for the product's types and precision, or zero if that is not known.
double PeakFlopsPerSecondOf(InstructionView product, const Device& device);

}  // namespace hlofuse
