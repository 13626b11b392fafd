#include "hlofuse/hlo/text/attribute_text.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/str_join.h"

#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/keyword_table.h"

namespace hlofuse {
namespace {

constexpr std::array<std::string_view, 2> kBooleans = {"false", "true"};
constexpr std::array<std::string_view, 6> kDirections = {"EQ", "NE", "GE", "GT", "LE", "LT"};
constexpr std::array<std::string_view, 4> kFusionKinds = {"kLoop", "kInput", "kOutput", "kCustom"};

// Where a field of `window={...}` goes in a WindowDimension.
struct WindowField {
  std::string_view name;
  size_t first;
  size_t count;
};
constexpr WindowField kWindowFields[] = {{"size", 0, 1},       {"stride", 1, 1},     {"pad", 2, 2},
                                         {"lhs_dilate", 4, 1}, {"rhs_dilate", 5, 1}, {"rhs_reversal", 0, 0}};
constexpr std::array<int64_t, 6> kDefaultWindow = {1, 1, 0, 0, 1, 1};

std::span<const std::string_view> Choices(AttributeSyntax syntax) {
  if (syntax == AttributeSyntax::kBoolean) return kBooleans;
  if (syntax == AttributeSyntax::kDirection) return kDirections;
  return kFusionKinds;
}

int64_t ReadChoice(Scanner& scanner, std::span<const std::string_view> choices) {
  for (size_t i = 0; i < choices.size(); ++i) {
    if (scanner.ConsumeWord(choices[i])) return static_cast<int64_t>(i);
  }
  scanner.FailExpecting(Concat("one of ", absl::StrJoin(choices, ", ", absl::StreamFormatter())));
  return 0;
}

// The separators of `1_2x3_4` touch the numbers; after a space, an `x` would start the next instruction.
bool ConsumeAdjacent(Scanner& scanner, char separator) {
  return scanner.Current() == separator && scanner.Consume(separator);
}

void ReadSlice(Scanner& scanner, std::vector<int64_t>& values) {
  scanner.Expect('{');
  scanner.ListUntil('}', [&] {
    scanner.Expect('[');
    values.push_back(scanner.Integer());
    scanner.Expect(':');
    values.push_back(scanner.Integer());
    values.push_back(scanner.Consume(':') ? scanner.Integer() : 1);
    scanner.Expect(']');
  });
}

void ReadPadding(Scanner& scanner, std::vector<int64_t>& values) {
  do {
    values.push_back(scanner.Integer());
    scanner.Expect('_');
    values.push_back(scanner.Integer());
    values.push_back(ConsumeAdjacent(scanner, '_') ? scanner.Integer() : 0);
  } while (ConsumeAdjacent(scanner, 'x'));
}

void ReadWindow(Scanner& scanner, std::vector<int64_t>& values) {
  scanner.Expect('{');
  while (!scanner.failed() && !scanner.Consume('}')) {
    const size_t start = scanner.NextOffset();
    const auto* field = std::ranges::find(kWindowFields, scanner.Word(), &WindowField::name);
    if (field == std::end(kWindowFields)) {
      scanner.MoveTo(start);
      scanner.FailExpecting("a window field such as size, stride or pad");
      return;
    }
    scanner.Expect('=');
    const size_t known = values.size();
    size_t at = 0;
    do {
      if (at == values.size()) values.insert(values.end(), kDefaultWindow.begin(), kDefaultWindow.end());
      const int64_t first = scanner.Integer();
      if (field->count > 0) values[at + field->first] = first;
      if (field->count > 1) {
        scanner.Expect('_');
        values[at + field->first + 1] = scanner.Integer();
      }
      at += kDefaultWindow.size();
    } while (ConsumeAdjacent(scanner, 'x'));
    if (known != 0 && at != known) scanner.Fail(start, "the window's fields differ in their number of dimensions");
  }
}

// Joins the fields `first` to `first + count - 1` of each record of `width` integers.
std::string JoinRecords(std::span<const int64_t> values, size_t width, size_t first, size_t count, const char* within,
                        const char* between) {
  std::string text;
  for (size_t at = 0; at + width <= values.size(); at += width) {
    text += Concat(at > 0 ? between : "", absl::StrJoin(values.subspan(at + first, count), within));
  }
  return text;
}

std::string ValueText(AttributeSyntax syntax, std::span<const int64_t> values) {
  switch (syntax) {
    case AttributeSyntax::kInteger:
      return Concat(values.front());
    case AttributeSyntax::kList:
      return Concat("{", absl::StrJoin(values, ","), "}");
    case AttributeSyntax::kSlice:
      return values.empty() ? "{}" : Concat("{[", JoinRecords(values, 3, 0, 3, ":", "], ["), "]}");
    case AttributeSyntax::kPadding:
      return JoinRecords(values, 3, 0, 3, "_", "x");
    case AttributeSyntax::kWindow: {
      std::string text;
      for (const WindowField& field : kWindowFields) {
        if (field.count == 0 || values.empty()) continue;
        text += Concat(text.empty() ? "" : " ", field.name, "=",
                       JoinRecords(values, kDefaultWindow.size(), field.first, field.count, "_", "x"));
      }
      return Concat("{", text, "}");
    }
    default:
      return std::string(Choices(syntax)[static_cast<size_t>(values.front())]);
  }
}

// For the names that are plain enough for another op to use in a syntax of its own, as collective-permute does with
// `slice_sizes={{16,8}}`.
bool BelongsTo(AttributeKey key, Opcode opcode) {
  using enum Opcode;
  switch (key) {
    case AttributeKey::kDirection:
      return opcode == kCompare;
    case AttributeKey::kIndex:
      return opcode == kGetTupleElement;
    case AttributeKey::kKind:
      return opcode == kFusion;
    case AttributeKey::kPadding:
      return opcode == kPad;
    case AttributeKey::kSlice:
      return opcode == kSlice;
    case AttributeKey::kSliceSizes:
      return opcode == kGather;
    case AttributeKey::kWindow:
      return opcode == kReduceWindow || opcode == kSelectAndScatter || opcode == kConvolution || opcode == kCustomCall;
    default:
      return true;
  }
}

}  // namespace

AttributeKey AttributeKeyNamed(std::string_view name) {
  static constexpr KeywordTable<AttributeKey> kByName(kAttributes);
  return kByName.Find(name).value_or(AttributeKey::kOther);
}

AttributeKey AttributeKeyOn(Opcode opcode, std::string_view name) {
  const AttributeKey key = AttributeKeyNamed(name);
  return BelongsTo(key, opcode) ? key : AttributeKey::kOther;
}

void ReadAttributeValue(Scanner& scanner, AttributeSyntax syntax, std::vector<int64_t>& values) {
  switch (syntax) {
    case AttributeSyntax::kText:
    case AttributeSyntax::kCallees:
      scanner.AttributeValue();
      break;
    case AttributeSyntax::kInteger:
      values.push_back(scanner.Integer());
      break;
    case AttributeSyntax::kList:
      scanner.Expect('{');
      scanner.ListUntil('}', [&] { values.push_back(scanner.Integer()); });
      break;
    case AttributeSyntax::kBoolean:
    case AttributeSyntax::kDirection:
    case AttributeSyntax::kFusionKind:
      values.push_back(ReadChoice(scanner, Choices(syntax)));
      break;
    case AttributeSyntax::kSlice:
      ReadSlice(scanner, values);
      break;
    case AttributeSyntax::kPadding:
      ReadPadding(scanner, values);
      break;
    case AttributeSyntax::kWindow:
      ReadWindow(scanner, values);
      break;
  }
}

Attribute MakeAttribute(AttributeKey key, std::span<const int64_t> values, Arena& arena) {
  if (Syntax(key) == AttributeSyntax::kCallees) return {key, Name(key), arena.Copy(values)};
  return {key, arena.Copy(Concat(Name(key), "=", ValueText(Syntax(key), values))), arena.Copy(values)};
}

Attribute MakeAttribute(AttributeKey key, int64_t value, Arena& arena) {
  return MakeAttribute(key, std::span(&value, 1), arena);
}

Attribute MakeAttribute(AttributeKey key, ComputationId callee, Arena& arena) {
  return MakeAttribute(key, int64_t{callee.index()}, arena);
}

Attributes WithCallee(Attributes attributes, AttributeKey key, ComputationId callee, Arena& arena) {
  std::vector<Attribute> copy;
  for (const Attribute& each : attributes) copy.push_back(each.key() == key ? MakeAttribute(key, callee, arena) : each);
  return arena.Copy<Attribute>(copy);
}

}  // namespace hlofuse
