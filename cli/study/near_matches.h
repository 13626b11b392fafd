// The known names that are nearest to a mistyped one.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace hlofuse::cli {

class NearMatches {
 public:
  explicit NearMatches(std::string_view typed) : typed_(typed) {}

  // The name must outlive this.
  void Consider(std::string_view name);
  // `; did you mean 'a' or 'b'?`, or nothing.
  std::string Suggestion() const;

 private:
  std::string_view typed_;
  std::set<std::pair<size_t, std::string_view>> nearest_;  // By edit distance.
};

}  // namespace hlofuse::cli
