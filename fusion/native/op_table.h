// Side data for each op of a body, in the working memory of one match.
#pragma once

#include <cassert>
#include <memory>
#include <memory_resource>
#include <span>
#include <type_traits>

#include "hlofuse/fusion/native/body.h"

namespace hlofuse::native {

// Frees nothing until the match ends. Most bodies are small, and the heap would take longer than the work on them.
using WorkingMemory = std::pmr::monotonic_buffer_resource;

template <typename T>
T* AllocateArray(WorkingMemory& memory, size_t count) {
  static_assert(std::is_trivially_destructible_v<T>);
  return static_cast<T*>(memory.allocate(count * sizeof(T), alignof(T)));
}

template <typename T>
class OpTable {
 public:
  OpTable(const Body& body, WorkingMemory& memory, const T& value = T())
      : items_(AllocateArray<T>(memory, body.size()), body.size()) {
    std::ranges::uninitialized_fill(items_, value);
  }

  T& operator[](OpId id) const {
    assert(id.index() < items_.size());
    return items_[id.index()];
  }

 private:
  std::span<T> items_;
};

}  // namespace hlofuse::native
