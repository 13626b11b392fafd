// Disjoint sets of ids.
#pragma once

#include <algorithm>
#include <cstddef>

#include "hlofuse/hlo/ids.h"

namespace hlofuse::scheduled {

// A set is named by its smallest id. An id that was never united is a set of its own.
template <typename IdType>
class UnionFind {
 public:
  IdType Find(IdType id) {
    while (id.index() < parents_.size() && parents_[id]) {
      const IdType parent = parents_[id];
      if (parents_[parent]) parents_[id] = parents_[parent];
      id = parent;
    }
    return id;
  }

  void Unite(IdType a, IdType b) {
    const auto [first, last] = std::minmax({Find(a), Find(b)});
    if (first == last) return;
    if (parents_.size() <= last.index()) parents_.resize(size_t{last.index()} + 1);
    parents_[last] = first;
  }

 private:
  IdVector<IdType, IdType> parents_;
};

}  // namespace hlofuse::scheduled
