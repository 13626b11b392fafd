// Memory for the immutable parts of a module, released all at once.
#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>
#include <type_traits>

namespace hlofuse {

class Arena {
 public:
  // Uninitialised room for `count` values.
  template <typename T>
  T* Allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<T>, "an arena runs no destructors");
    return count == 0 ? nullptr : static_cast<T*>(memory_.allocate(count * sizeof(T), alignof(T)));
  }

  template <typename T>
  std::span<const T> Copy(std::span<const T> values) {
    T* copy = Allocate<T>(values.size());
    std::uninitialized_copy(values.begin(), values.end(), copy);
    return {copy, values.size()};
  }

  std::string_view Copy(std::string_view text) { return {Copy(std::span<const char>(text)).data(), text.size()}; }

 private:
  static constexpr size_t kFirstBlockBytes = 16 << 10;
  std::pmr::monotonic_buffer_resource memory_{kFirstBlockBytes};
};

}  // namespace hlofuse
