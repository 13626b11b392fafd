// Keeps a kind of search linear in a computation's size, while letting a few searches be long.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "hlofuse/fusion/tuning.h"

namespace hlofuse {

class Allowance {
 public:
  explicit constexpr Allowance(const SearchLimits& limits) : limits_(limits) {}

  void StartComputation(size_t nodes) {
    credit_ = kFreeSearches * limits_.most + limits_.credit_per_node * static_cast<int64_t>(nodes);
  }
  int64_t limit() const { return std::clamp(credit_, limits_.least, limits_.most); }
  void Spend(int64_t steps) { credit_ -= steps; }

 private:
  static constexpr int64_t kFreeSearches = 2;

  SearchLimits limits_;
  int64_t credit_ = 0;
};

}  // namespace hlofuse
