#include "hlofuse/fusion/facts/live_bytes.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace hlofuse {

LiveBytes::LiveBytes(size_t steps) : leaves_(steps + 1), tree_(2 * leaves_) {}

LiveBytes::Span LiveBytes::Join(const Span& left, const Span& right) {
  return {left.change + right.change, std::max(left.highest, left.change + right.highest)};
}

void LiveBytes::Change(size_t step, double bytes) {
  size_t at = leaves_ + step;
  tree_[at].highest = tree_[at].change += bytes;
  while (built_ && (at /= 2) > 0) tree_[at] = Join(tree_[2 * at], tree_[2 * at + 1]);
}

void LiveBytes::Add(size_t first, size_t last, double bytes) {
  if (bytes == 0) return;
  Change(first, bytes);
  Change(last + 1, -bytes);
}

LiveBytes::Span LiveBytes::Range(size_t begin, size_t end) const {
  Span left{0, -std::numeric_limits<double>::infinity()};
  Span right = left;
  for (begin += leaves_, end += leaves_; begin < end; begin /= 2, end /= 2) {
    if (begin % 2 != 0) left = Join(left, tree_[begin++]);
    if (end % 2 != 0) right = Join(tree_[--end], right);
  }
  return Join(left, right);
}

double LiveBytes::Peak(size_t first, size_t last) {
  if (!std::exchange(built_, true)) {
    for (size_t at = leaves_; --at > 0;) tree_[at] = Join(tree_[2 * at], tree_[2 * at + 1]);
  }
  return Range(0, first).change + Range(first, last + 1).highest;
}

}  // namespace hlofuse
