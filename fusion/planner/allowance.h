// Keeps a kind of search linear in a computation's size, while letting a few searches be long.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace hlofuse {

class Allowance {
 public:
  // One search may always take `least` steps, and up to `most` while the computation's credit lasts.
  constexpr Allowance(int64_t least, int64_t most, int64_t credit_per_node)
      : least_(least), most_(most), credit_per_node_(credit_per_node) {}

  void StartComputation(size_t nodes) {
    credit_ = kFreeSearches * most_ + credit_per_node_ * static_cast<int64_t>(nodes);
  }
  int64_t limit() const { return std::clamp(credit_, least_, most_); }
  void Spend(int64_t steps) { credit_ -= steps; }

 private:
  static constexpr int64_t kFreeSearches = 2;

  int64_t least_;
  int64_t most_;
  int64_t credit_per_node_;
  int64_t credit_ = 0;
};

}  // namespace hlofuse
