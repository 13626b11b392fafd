#include "hlofuse/hlo/text/literal_reader.h"

#include <charconv>
#include <string_view>

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

template <typename Number>
std::errc ReadWhole(std::string_view token, Number& value) {
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), value);
  return end == token.data() + token.size() ? error : std::errc::invalid_argument;
}

bool FitsInteger(std::string_view token, ElementType type) {
  const int bits = BitWidth(type);
  if (!token.starts_with('-')) {
    uint64_t value = 0;
    const int value_bits = Family(type) == TypeFamily::kSigned ? bits - 1 : bits;
    // As in XLA, a 64-bit integer may be written with either sign.
    return ReadWhole(token, value) == std::errc() && (bits == 64 || value >> value_bits == 0);
  }
  int64_t value = 0;
  return ReadWhole(token, value) == std::errc() &&
         (bits == 64 || value == 0 || (Family(type) == TypeFamily::kSigned && value >> (bits - 1) == -1));
}

bool IsValueOf(ElementType type, std::string_view token) {
  if (type == ElementType::kPred && (token == "true" || token == "false")) return true;
  if (IsInteger(type) || type == ElementType::kPred) return FitsInteger(token, type);
  double value = 0;
  return ReadWhole(token, value) != std::errc::invalid_argument;
}

std::string_view ReadNumber(Scanner& scanner, ElementType type) {
  const size_t start = scanner.NextOffset();
  scanner.Word();
  if (scanner.Current() == '+') {  // Of an exponent.
    scanner.Consume('+');
    scanner.Word();
  }
  const std::string_view token = scanner.Since(start);
  if (token.ends_with("nan") && scanner.Current() == '(') scanner.SkipBracketed();
  if (token.empty() || !IsValueOf(type, token)) {
    scanner.MoveTo(start);
    scanner.FailExpecting(Concat("a value of type ", Name(type)));
  }
  return token;
}

void ReadElement(Scanner& scanner, ElementType type, ElementTextVisitor visit) {
  if (!IsComplex(type) || !scanner.Consume('(')) return visit(ReadNumber(scanner, type), "0");
  const std::string_view real = ReadNumber(scanner, type);
  scanner.Expect(',');
  visit(real, ReadNumber(scanner, type));
  scanner.Expect(')');
}

void ReadRows(Scanner& scanner, const Shape& shape, size_t dimension, ElementTextVisitor visit) {
  const size_t start = scanner.NextOffset();
  if (dimension == 0 && scanner.Consume("{...}")) return;
  // One value can stand for a whole array.
  if (dimension == shape.rank() || (dimension == 0 && scanner.Peek() != '{')) {
    ReadElement(scanner, shape.type, visit);
    return;
  }
  scanner.Expect('{');
  if (dimension == 0 && scanner.Consume("...")) {
    scanner.Expect('}');
    return;
  }
  int64_t count = 0;
  // XLA takes the commas as optional.
  for (; !scanner.failed() && !scanner.Consume('}'); ++count) {
    ReadRows(scanner, shape, dimension + 1, visit);
    scanner.Consume(',');
  }
  if (count != shape.dimensions[dimension] && shape.dynamic_dimensions == 0) {
    scanner.Fail(start, Concat("this list has ", count, " items, but dimension ", dimension, " of ",
                               WithoutLayout(shape), " has ", shape.dimensions[dimension]));
  }
}

}  // namespace

void ReadLiteral(Scanner& scanner, const Shape& shape, ElementTextVisitor visit) {
  if (!shape.is_tuple()) {
    ReadRows(scanner, shape, 0, visit);
    return;
  }
  if (scanner.Consume("{...}")) return;
  scanner.Expect('(');
  for (size_t i = 0; i < shape.elements.size() && !scanner.failed(); ++i) {
    if (i > 0) scanner.Expect(',');
    ReadLiteral(scanner, *shape.elements[i], visit);
  }
  scanner.Expect(')');
}

}  // namespace hlofuse
