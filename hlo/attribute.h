// The `name=value` pairs after an instruction's operands.
//
// Each keeps its text, which is what gets printed. Those that the library reads also carry their value as integers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "hlofuse/hlo/ids.h"

namespace hlofuse {

enum class AttributeKey : uint8_t {
#define HLOFUSE_ATTRIBUTE(enumerator, spelling, syntax) enumerator,
#include "hlofuse/hlo/attribute.def"
#undef HLOFUSE_ATTRIBUTE
};

// How an attribute is written, and what its integers mean.
enum class AttributeSyntax : uint8_t {
  kText,        // No integers.
  kInteger,     // One.
  kBoolean,     // 0 or 1.
  kList,        // `{1,2}`
  kCallees,     // Computation ids. These are printed from the ids, so that a computation can be renamed.
  kDirection,   // A ComparisonDirection.
  kFusionKind,  // A FusionKind.
  kSlice,       // A SliceRange for each dimension.
  kPadding,     // A Padding for each dimension.
  kWindow,      // A WindowDimension for each dimension.
};

struct AttributeInfo {
  std::string_view name;
  AttributeSyntax syntax;
};

inline constexpr AttributeInfo kAttributes[] = {
#define HLOFUSE_ATTRIBUTE(enumerator, spelling, syntax) {spelling, AttributeSyntax::syntax},
#include "hlofuse/hlo/attribute.def"
#undef HLOFUSE_ATTRIBUTE
};

constexpr std::string_view Name(AttributeKey key) { return kAttributes[static_cast<size_t>(key)].name; }
constexpr AttributeSyntax Syntax(AttributeKey key) { return kAttributes[static_cast<size_t>(key)].syntax; }

// Whether the callees are written as a list in braces.
constexpr bool NamesSeveralCallees(AttributeKey key) {
  return key == AttributeKey::kBranchComputations || key == AttributeKey::kCalledComputations;
}

// Attributes that say where a value came from, and nothing of what it is.
constexpr bool IsDebugInfo(AttributeKey key) {
  return key == AttributeKey::kMetadata || key == AttributeKey::kOrigin || key == AttributeKey::kStatistics;
}

enum class FusionKind : uint8_t { kLoop, kInput, kOutput, kCustom };
enum class ComparisonDirection : uint8_t { kEq, kNe, kGe, kGt, kLe, kLt };

struct SliceRange {
  int64_t start, limit, stride;
};
struct Padding {
  int64_t low, high, interior;
};
struct WindowDimension {
  int64_t size, stride, padding_low, padding_high, base_dilation, window_dilation;
};

// Refers to text and integers that outlive it, usually in a module's arena.
class Attribute {
 public:
  // `text` is the whole `name=value`; for kConstantValue it is the value alone.
  Attribute(AttributeKey key, std::string_view text, std::span<const int64_t> values = {})
      : text_(text.data()),
        values_(values.data()),
        text_size_(static_cast<uint32_t>(text.size())),
        value_count_(static_cast<uint32_t>(values.size())),
        key_(key) {}

  AttributeKey key() const { return key_; }
  std::string_view text() const { return {text_, text_size_}; }
  std::string_view name() const {
    return key_ == AttributeKey::kOther ? text().substr(0, text().find('=')) : Name(key_);
  }
  std::string_view value_text() const {
    return key_ == AttributeKey::kConstantValue ? text() : text().substr(text().find('=') + 1);
  }
  std::span<const int64_t> values() const { return {values_, value_count_}; }

 private:
  const char* text_;
  const int64_t* values_;
  uint32_t text_size_;
  uint32_t value_count_;
  AttributeKey key_;
};

// A view of a list of attributes, with lookups by key. A missing attribute reads as empty.
class Attributes : public std::span<const Attribute> {
 public:
  Attributes() = default;
  Attributes(std::span<const Attribute> list) : span(list) {}  // NOLINT(google-explicit-constructor)

  const Attribute* Find(AttributeKey key) const {
    for (const Attribute& each : *this) {
      if (each.key() == key) return &each;
    }
    return nullptr;
  }

  std::string_view Text(AttributeKey key) const {
    const Attribute* found = Find(key);
    return found == nullptr ? std::string_view() : found->value_text();
  }
  std::span<const int64_t> List(AttributeKey key) const {
    const Attribute* found = Find(key);
    return found == nullptr ? std::span<const int64_t>() : found->values();
  }
  int64_t Integer(AttributeKey key) const {
    const std::span<const int64_t> values = List(key);
    return values.empty() ? 0 : values.front();
  }
  ComputationId Callee(AttributeKey key) const {
    const std::span<const int64_t> values = List(key);
    return values.empty() ? ComputationId() : ComputationId(static_cast<size_t>(values.front()));
  }

  // The number of dimensions that a slice, padding or window attribute describes, and each one's part.
  size_t SliceRank() const { return List(AttributeKey::kSlice).size() / 3; }
  size_t PaddingRank() const { return List(AttributeKey::kPadding).size() / 3; }
  size_t WindowRank() const { return List(AttributeKey::kWindow).size() / 6; }
  SliceRange SliceAt(size_t dimension) const {
    const int64_t* at = &List(AttributeKey::kSlice)[3 * dimension];
    return {at[0], at[1], at[2]};
  }
  Padding PaddingAt(size_t dimension) const {
    const int64_t* at = &List(AttributeKey::kPadding)[3 * dimension];
    return {at[0], at[1], at[2]};
  }
  WindowDimension WindowAt(size_t dimension) const {
    const int64_t* at = &List(AttributeKey::kWindow)[6 * dimension];
    return {at[0], at[1], at[2], at[3], at[4], at[5]};
  }

  template <typename Visitor>
  void ForEachCallee(Visitor visit) const {
    for (const Attribute& each : *this) {
      if (Syntax(each.key()) != AttributeSyntax::kCallees) continue;
      for (const int64_t callee : each.values()) visit(ComputationId(static_cast<size_t>(callee)));
    }
  }
};

}  // namespace hlofuse
