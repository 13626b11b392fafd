// The bytes that are live at each step of a sequence.
#pragma once

#include <cstddef>
#include <vector>

namespace hlofuse {

// Ranges include both ends. Add costs constant time until the first Peak, and both cost logarithmic time after it.
class LiveBytes {
 public:
  explicit LiveBytes(size_t steps);

  void Add(size_t first, size_t last, double bytes);
  double Peak(size_t first, size_t last);

 private:
  // A binary tree over the changes from one step to the next.
  struct Span {
    double change = 0;
    double highest = 0;  // The largest sum of a non-empty prefix of its changes.
  };

  static Span Join(const Span& left, const Span& right);
  void Change(size_t step, double bytes);
  Span Range(size_t begin, size_t end) const;

  size_t leaves_;
  std::vector<Span> tree_;
  bool built_ = false;
};

}  // namespace hlofuse
