// A priority queue of distinct small numbers, for a walk that only ever adds numbers below the one that it is at.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace hlofuse {

// A bit for each number, and another for each word of those, so that long gaps cost next to nothing.
class DescendingQueue {
 public:
  // Makes room for the numbers below `limit`.
  void Reserve(size_t limit) {
    if (limit <= kBits * numbers_.size()) return;
    words_in_use_.resize(limit / kBits / kBits + 1);
    numbers_.resize(kBits * words_in_use_.size());
  }

  void Push(size_t number) {
    numbers_[number / kBits] |= Bit(number);
    words_in_use_[number / kBits / kBits] |= Bit(number / kBits);
    lowest_ = std::min(lowest_, number);
  }

  // Visits and removes all the numbers, from `highest` down, and those that `visit` pushes.
  template <typename Visitor>
  void Drain(size_t highest, Visitor visit) {
    for (size_t block = highest / kBits / kBits + 1; block-- > lowest_ / kBits / kBits;) {
      for (uint64_t& in_use = words_in_use_[block]; in_use != 0;) {
        const size_t word = kBits * block + HighestBit(in_use);
        for (uint64_t& bits = numbers_[word]; bits != 0;) {
          const size_t number = kBits * word + HighestBit(bits);
          bits ^= Bit(number);
          visit(number);
        }
        in_use ^= Bit(word);
      }
    }
    lowest_ = kNone;
  }

 private:
  static constexpr size_t kBits = 64;
  static constexpr size_t kNone = ~size_t{0};

  static uint64_t Bit(size_t number) { return uint64_t{1} << (number % kBits); }
  static size_t HighestBit(uint64_t bits) { return kBits - 1 - static_cast<size_t>(std::countl_zero(bits)); }

  std::vector<uint64_t> numbers_;
  std::vector<uint64_t> words_in_use_;
  size_t lowest_ = kNone;
};

}  // namespace hlofuse
