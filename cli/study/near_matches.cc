#include "cli/study/near_matches.h"

#include <algorithm>
#include <iterator>

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"
#include "hlofuse/hlo/text/edit_distance.h"

namespace hlofuse::cli {
namespace {

constexpr size_t kMaxSuggestions = 3;
constexpr size_t kLongestCompared = 200;  // In bytes. A comparison takes the product of the two lengths.

}  // namespace

void NearMatches::Consider(std::string_view name) {
  if (std::max(name.size(), typed_.size()) > kLongestCompared) return;
  const size_t distance = EditDistance(typed_, name);
  if (distance > std::max<size_t>(2, typed_.size() / 2) && name.find(typed_) == std::string_view::npos) return;
  nearest_.emplace(distance, name);
  if (nearest_.size() > kMaxSuggestions) nearest_.erase(std::prev(nearest_.end()));
}

std::string NearMatches::Suggestion() const {
  std::string names;
  for (const auto& [distance, name] : nearest_) names += Concat(names.empty() ? "'" : " or '", Printable(name), "'");
  return names.empty() ? names : Concat("; did you mean ", names, "?");
}

}  // namespace hlofuse::cli
