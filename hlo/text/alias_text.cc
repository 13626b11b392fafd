#include "hlofuse/hlo/text/alias_text.h"

#include <utility>

#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {
namespace {

ShapeIndex ReadShapeIndex(Scanner& scanner) {
  ShapeIndex index;
  scanner.Expect('{');
  scanner.ListUntil('}', [&] { index.push_back(static_cast<size_t>(scanner.Integer())); });
  return index;
}

}  // namespace

std::vector<Alias> ReadAliases(std::string_view text) {
  std::vector<Alias> aliases;
  Scanner scanner(text);
  if (!scanner.Consume('{')) return aliases;
  scanner.ListUntil('}', [&] {
    Alias alias{.in_result = ReadShapeIndex(scanner)};
    scanner.Expect(':');
    scanner.Expect('(');
    alias.operand = static_cast<size_t>(scanner.Integer());
    scanner.Expect(',');
    alias.in_operand = ReadShapeIndex(scanner);
    if (scanner.Consume(',')) scanner.Word();
    scanner.Expect(')');
    if (!scanner.failed()) aliases.push_back(std::move(alias));
  });
  return aliases;
}

}  // namespace hlofuse
