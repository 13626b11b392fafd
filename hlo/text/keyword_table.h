// A hash table from spelling to enumerator that is built at compile time, so that a process starts with it ready.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace hlofuse {

template <typename Enum>
class KeywordTable {
 public:
  // `rows[i].name` spells the enumerator with value i.
  template <typename Row, size_t kCount>
  constexpr explicit KeywordTable(const Row (&rows)[kCount]) {
    static_assert(2 * kCount < kSlots);
    for (size_t i = 0; i < kCount; ++i) {
      if (rows[i].name.empty()) continue;
      size_t slot = FirstSlot(rows[i].name);
      while (!slots_[slot].name.empty()) slot = (slot + 1) % kSlots;
      slots_[slot] = {rows[i].name, static_cast<Enum>(i)};
    }
  }

  constexpr std::optional<Enum> Find(std::string_view name) const {
    if (name.empty()) return std::nullopt;
    for (size_t slot = FirstSlot(name); !slots_[slot].name.empty(); slot = (slot + 1) % kSlots) {
      if (slots_[slot].name == name) return slots_[slot].value;
    }
    return std::nullopt;
  }

 private:
  static constexpr size_t kSlots = 512;
  struct Slot {
    std::string_view name = "";
    Enum value{};
  };

  static constexpr size_t FirstSlot(std::string_view name) {
    const auto at = [&](size_t i) { return static_cast<size_t>(static_cast<unsigned char>(name[i])); };
    return (at(0) * 131 + at(name.size() / 2) * 37 + at(name.size() - 1) * 11 + name.size() * 59) % kSlots;
  }

  std::array<Slot, kSlots> slots_{};
};

}  // namespace hlofuse
