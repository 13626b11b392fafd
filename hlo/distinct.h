// A list as a set.
#pragma once

#include <algorithm>

namespace hlofuse {

template <typename List>
void SortDistinct(List& list) {
  std::ranges::sort(list);
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

}  // namespace hlofuse
