// How long the values of a sequence hold their memory: from the step that writes one to the last that uses it, or uses
// something that lies in its buffer.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "hlofuse/fusion/facts/live_bytes.h"

namespace hlofuse {

// To be told of the steps from the last to the first. Values go by their numbers.
class Lifetimes {
 public:
  Lifetimes(size_t values, size_t steps) : last_uses_(values), live_(steps) {}

  void Use(size_t value, size_t step) { last_uses_[value] = std::max(last_uses_[value], static_cast<uint32_t>(step)); }

  // `bytes` are those that the value does not share with another.
  void Define(size_t value, size_t step, double bytes) {
    Use(value, step);
    live_.Add(step, last_use(value), bytes);
  }

  // For a value that has been defined, and that renames or overwrites `buffer`.
  void LiesIn(size_t value, size_t buffer) { Use(buffer, last_use(value)); }

  // For a new use after all that were known.
  void Prolong(size_t value, size_t step, double bytes) {
    if (step > last_use(value)) live_.Add(last_use(value) + 1, step, bytes);
    Use(value, step);
  }

  size_t last_use(size_t value) const { return last_uses_[value]; }
  LiveBytes& live() { return live_; }

 private:
  std::vector<uint32_t> last_uses_;
  LiveBytes live_;
};

}  // namespace hlofuse
