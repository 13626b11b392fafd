// One element of an array on the host, in its type's own encoding.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <vector>

#include "hlofuse/hlo/instruction.h"

namespace hlofuse {

struct Element {
  uint64_t bits = 0;  // Zero above the type's width. Of a complex number, the real part.
  uint64_t imaginary_bits = 0;

  friend bool operator==(Element, Element) = default;
};

// The type of a complex number's parts, and any other type itself.
constexpr ElementType PartType(ElementType type) {
  return type == ElementType::kC64 ? ElementType::kF32 : type == ElementType::kC128 ? ElementType::kF64 : type;
}

// Whether kernels can keep an element in so many bits of memory.
constexpr bool HoldsElement(int stored_bits, ElementType type) {
  // GCC makes a library call of std::has_single_bit.
  return stored_bits >= (type == ElementType::kPred ? 1 : std::max(1, BitWidth(type))) &&
         (stored_bits & (stored_bits - 1)) == 0;
}

// For integers and pred. Values wrap.
Element FromInteger(ElementType type, uint64_t value);
int64_t ToInteger(ElementType type, Element element);

// For floats. Values round to the nearest, and ties to even.
Element FromDouble(ElementType type, double value);
double ToDouble(ElementType type, Element element);

// For floats and complex numbers.
Element FromComplex(ElementType type, std::complex<double> value);
std::complex<double> ToComplex(ElementType type, Element element);

// An array constant's elements in row-major order, or the one that stands for them all. It must not be elided.
std::vector<Element> ConstantElements(const Instruction& constant);

}  // namespace hlofuse
