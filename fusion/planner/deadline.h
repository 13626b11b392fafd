// Tells the planner's loops when to stop looking for merges.
#pragma once

#include <chrono>
#include <optional>

namespace hlofuse {

class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  Deadline() = default;
  explicit Deadline(std::optional<Clock::time_point> time) : time_(time) {}

  // To be asked before a piece of work, which must then be left out.
  bool HasPassed() {
    if (time_ && !was_hit_) was_hit_ = Clock::now() >= *time_;
    return was_hit_;
  }
  bool was_hit() const { return was_hit_; }

 private:
  std::optional<Clock::time_point> time_;
  bool was_hit_ = false;
};

}  // namespace hlofuse
