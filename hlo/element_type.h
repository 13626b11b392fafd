// The types of an array's elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace hlofuse {

enum class ElementType : uint8_t {
#define HLOFUSE_ELEMENT_TYPE(enumerator, spelling, bits, family) enumerator,
#include "hlofuse/hlo/element_type.def"
#undef HLOFUSE_ELEMENT_TYPE
};

enum class TypeFamily : uint8_t { kPredicate, kSigned, kUnsigned, kFloating, kComplex, kOther };

struct ElementTypeInfo {
  std::string_view name;
  int bits;  // 8 for pred, and 0 for what is not an array's element.
  TypeFamily family;
};

inline constexpr ElementTypeInfo kElementTypes[] = {
#define HLOFUSE_ELEMENT_TYPE(enumerator, spelling, bits, family) {spelling, bits, TypeFamily::family},
#include "hlofuse/hlo/element_type.def"
#undef HLOFUSE_ELEMENT_TYPE
};

constexpr std::string_view Name(ElementType type) { return kElementTypes[static_cast<size_t>(type)].name; }
constexpr int BitWidth(ElementType type) { return kElementTypes[static_cast<size_t>(type)].bits; }
constexpr int ByteWidth(ElementType type) { return (BitWidth(type) + 7) / 8; }
constexpr TypeFamily Family(ElementType type) { return kElementTypes[static_cast<size_t>(type)].family; }
constexpr bool IsFloating(ElementType type) { return Family(type) == TypeFamily::kFloating; }
constexpr bool IsComplex(ElementType type) { return Family(type) == TypeFamily::kComplex; }
constexpr bool IsInteger(ElementType type) {
  return Family(type) == TypeFamily::kSigned || Family(type) == TypeFamily::kUnsigned;
}

// Tuples and buffers are not written by name, so they are not found.
constexpr std::optional<ElementType> ElementTypeNamed(std::string_view name) {
  for (size_t i = 0; i < static_cast<size_t>(ElementType::kTuple); ++i) {
    if (kElementTypes[i].name == name) return static_cast<ElementType>(i);
  }
  return std::nullopt;
}

}  // namespace hlofuse
