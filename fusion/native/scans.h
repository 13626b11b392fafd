// Finds the reduce-windows that are running totals.
#pragma once

#include <cstdint>
#include <optional>

#include "hlofuse/fusion/native/body.h"

namespace hlofuse::native {

// Along each row of the result's memory, a window holds what its neighbour does and one element more.
struct Scan {
  int64_t length = 0;
  int64_t window = 0;
  bool backwards = false;  // If so the new element is its window's first, and otherwise its last.
};

std::optional<Scan> AsScan(const Body& body, OpId id);

// Whether a slice takes from a scan only what sums up each whole row of its operand, in any order.
bool IsTotalOfEachRow(const Body& body, OpId slice);

}  // namespace hlofuse::native
