#include "hlofuse/hlo/text/shape_reader.h"

#include <optional>
#include <string>

#include "absl/strings/ascii.h"

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

constexpr size_t kMaxRememberedBytes = 96;

// Most shapes are spelled as XLA prints them and have been seen before, so one lookup reads them.
const Shape* ReadKnownArray(Scanner& scanner, const Module& module) {
  const std::string_view text = scanner.rest().substr(0, kMaxRememberedBytes);
  size_t end = text.find(']');
  if (end == std::string_view::npos || ++end + 1 >= text.size()) return nullptr;
  if (text[end] == '{') {
    end = text.find('}', end) + 1;
  } else if (text[end] != ',' && text[end] != ')' && (text[end] != ' ' || text[end + 1] == '{')) {
    return nullptr;
  }
  const Shape* shape = module.FindShape(text.substr(0, end));
  if (shape != nullptr) scanner.MoveTo(scanner.offset() + end);
  return shape;
}

// A brace after a shape may also open a computation or a literal.
bool AtLayout(Scanner scanner) {
  const bool adjacent = scanner.Current() == '{';
  if (!scanner.Consume('{')) return false;
  const char first = scanner.Peek();
  return first == ':' || absl::ascii_isdigit(static_cast<unsigned char>(first)) || (adjacent && first == '-');
}

// Fields such as `T(8,128)(2,1)S(1)`, without their spaces.
std::string ReadLayoutDetails(Scanner& scanner) {
  std::string details;
  while (scanner.Peek() != '}' && !scanner.failed()) {
    const size_t start = scanner.offset();
    if (!scanner.Consume('#') && !scanner.Consume('*')) scanner.Word();
    const std::string_view field = scanner.Since(start);
    bool known = field.empty() && !details.empty();  // A further tile.
    for (const std::string_view each : {"T", "L", "E", "S", "SC", "P", "M", "D", "#", "*"}) known |= field == each;
    if (!known || scanner.Peek() != '(') {
      scanner.MoveTo(start);
      scanner.FailExpecting("a layout field such as T(8,128) or S(1)");
      break;
    }
    scanner.SkipBracketed();
    const std::string_view whole = scanner.Since(start);
    if (whole != "S(0)" && whole != "E(0)") details += whole;
  }
  std::erase_if(details, [](unsigned char c) { return absl::ascii_isspace(c); });
  return details;
}

const Shape* ReadArray(Scanner& scanner, Module& module) {
  const size_t start = scanner.offset();
  const std::string_view type_name = scanner.Word();
  const std::optional<ElementType> type = ElementTypeNamed(type_name);
  if (type_name.empty()) scanner.FailExpecting("a shape");
  if (!type) {
    scanner.Fail(start, Concat("unknown element type '", type_name, "'"));
    return nullptr;
  }
  DimensionList dimensions;
  uint64_t dynamic = 0;
  scanner.Expect('[');
  scanner.ListUntil(']', [&] {
    const bool unbounded = scanner.Consume('?');
    if (unbounded || scanner.Consume("<=")) dynamic |= uint64_t{1} << dimensions.size() % kMaxRank;
    dimensions.push_back(unbounded ? kUnboundedSize : scanner.Integer());
  });
  DimensionList order;
  std::string details;
  if (AtLayout(scanner)) {
    scanner.Expect('{');
    if (scanner.Peek() != ':') {
      do {
        order.push_back(scanner.Integer());
      } while (scanner.Consume(','));
    }
    if (scanner.Consume(':')) details = ReadLayoutDetails(scanner);
    scanner.Expect('}');
  }
  if (scanner.failed()) return nullptr;
  const absl::StatusOr<const Shape*> shape = module.ArrayShape({*type, dimensions, order, dynamic, details});
  if (!shape.ok()) scanner.Fail(start, std::string(shape.status().message()));
  return shape.value_or(nullptr);
}

const Shape* ReadNestedShape(Scanner& scanner, Module& module, int depth) {
  const size_t start = scanner.NextOffset();
  const bool is_buffer = scanner.Consume("b(");
  if (!is_buffer && !scanner.Consume('(')) {
    const Shape* known = ReadKnownArray(scanner, module);
    return known != nullptr ? known : ReadArray(scanner, module);
  }
  if (depth >= kMaxTextNesting) {
    scanner.Fail(start, Concat("tuples are nested deeper than the limit of ", kMaxTextNesting));
    return nullptr;
  }
  absl::InlinedVector<const Shape*, 8> elements;
  scanner.ListUntil(')', [&] { elements.push_back(ReadNestedShape(scanner, module, depth + 1)); });
  if (scanner.failed()) return nullptr;
  return &module.NestedShape(is_buffer ? ElementType::kBuffer : ElementType::kTuple, elements);
}

}  // namespace

bool AtShape(Scanner& scanner) {
  const size_t start = scanner.NextOffset();
  if (scanner.Current() == '%') return false;
  const std::string_view word = scanner.Word();
  const char next = word.empty() || word == "b" ? scanner.Current() : scanner.Peek();
  scanner.MoveTo(start);
  return word.empty() || word == "b" ? next == '(' : next == '[';
}

const Shape* ReadShape(Scanner& scanner, Module& module) { return ReadNestedShape(scanner, module, 0); }

}  // namespace hlofuse
