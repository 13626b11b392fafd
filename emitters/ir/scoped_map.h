// A map that can be rolled back, for facts that hold only inside a branch or a loop.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace hlofuse::emit {

template <typename Key, typename Value>
class ScopedMap {
 public:
  const Value* Find(const Key& key) const {
    const auto found = map_.find(key);
    return found == map_.end() ? nullptr : &found->second;
  }

  // An earlier value stays.
  void Add(const Key& key, Value value) {
    if (map_.try_emplace(key, std::move(value)).second) added_.push_back(key);
  }

  size_t mark() const { return added_.size(); }
  void RollBack(size_t mark) {
    for (; added_.size() > mark; added_.pop_back()) map_.erase(added_.back());
  }

 private:
  absl::flat_hash_map<Key, Value> map_;
  std::vector<Key> added_;
};

}  // namespace hlofuse::emit
