// What is done only for a person at a terminal.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

namespace hlofuse::cli {

class Palette {
 public:
  // Has colours if `output` is standard output, that is a terminal, and NO_COLOR is not set.
  explicit Palette(const std::string& output);

  std::string Strong(std::string_view text) const { return Paint("1", text); }
  std::string Alarming(std::string_view text) const { return Paint("33", text); }

 private:
  std::string Paint(std::string_view code, std::string_view text) const;

  bool has_colours_;
};

// A line on standard error that appears once the work has taken a while, and is gone at the end.
class Progress {
 public:
  explicit Progress(size_t steps) : steps_(steps) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void Show(size_t done, std::string_view what);

 private:
  size_t steps_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool shown_ = false;
};

}  // namespace hlofuse::cli
