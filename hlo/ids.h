// Typed 32-bit indices, and a vector that is indexed by one.
#pragma once

#include <cassert>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <ranges>
#include <utility>
#include <vector>

namespace hlofuse {

// How many low bits of an id are its index. The others are a mark, which no comparison sees.
template <typename Tag>
inline constexpr int kIdIndexBits = 32;
// A Builder marks the ids that it hands out, to tell which computation they are from.
template <>
inline constexpr int kIdIndexBits<struct InstructionTag> = 26;

// A default-constructed id names nothing and converts to false.
template <typename Tag>
class Id {
 public:
  constexpr Id() = default;
  constexpr explicit Id(size_t index) : bits_(static_cast<uint32_t>(index)) {}

  constexpr uint32_t index() const { return bits_ & kNone; }
  constexpr explicit operator bool() const { return index() != kNone; }
  friend constexpr bool operator==(Id a, Id b) { return a.index() == b.index(); }
  friend constexpr std::strong_ordering operator<=>(Id a, Id b) { return a.index() <=> b.index(); }

  template <typename Hasher>
  friend Hasher AbslHashValue(Hasher state, Id id) {
    return Hasher::combine(std::move(state), id.index());
  }

 private:
  static constexpr uint32_t kNone = std::numeric_limits<uint32_t>::max() >> (32 - kIdIndexBits<Tag>);
  uint32_t bits_ = kNone;
};

// An instruction's position in its computation. Operands have smaller ids than their users.
using InstructionId = Id<struct InstructionTag>;
// A computation of a module. Passes never renumber these.
using ComputationId = Id<struct ComputationTag>;

// An instruction anywhere in a module.
struct InstructionRef {
  ComputationId computation;
  InstructionId instruction;

  explicit operator bool() const { return static_cast<bool>(instruction); }
  friend auto operator<=>(InstructionRef, InstructionRef) = default;
};

// The ids 0 to count - 1.
template <typename IdType>
auto Ids(size_t count) {
  return std::views::iota(uint32_t{0}, static_cast<uint32_t>(count)) |
         std::views::transform([](uint32_t index) { return IdType(index); });
}

// Dense side data. Use uint8_t for flags.
template <typename IdType, typename T>
class IdVector {
 public:
  IdVector() = default;
  explicit IdVector(size_t size, const T& value = T()) : items_(size, value) {}

  T& operator[](IdType id) {
    assert(id.index() < items_.size());
    return items_[id.index()];
  }
  const T& operator[](IdType id) const {
    assert(id.index() < items_.size());
    return items_[id.index()];
  }

  IdType Add(T value) {
    items_.push_back(std::move(value));
    return IdType(items_.size() - 1);
  }
  void assign(size_t size, const T& value = T()) { items_.assign(size, value); }
  void resize(size_t size, const T& value = T()) { items_.resize(size, value); }
  void reserve(size_t size) { items_.reserve(size); }
  size_t size() const { return items_.size(); }
  auto ids() const { return Ids<IdType>(items_.size()); }

 private:
  std::vector<T> items_;
};

}  // namespace hlofuse
