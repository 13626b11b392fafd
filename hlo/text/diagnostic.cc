#include "hlofuse/hlo/text/diagnostic.h"

#include <algorithm>

#include "absl/strings/ascii.h"

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

// A dump's lines can be megabytes long, and so can a shape that a message quotes.
constexpr size_t kContextBytes = 100;
constexpr size_t kMaxMessageBytes = 600;

}  // namespace

std::string Printable(std::string_view text) {
  std::string shown(text);
  for (char& c : shown) {
    if (absl::ascii_isprint(static_cast<unsigned char>(c))) continue;
    c = c == '\t' || c == '\n' || c == '\r' ? ' ' : '?';
  }
  return shown;
}

absl::Status ErrorAt(const Source& source, size_t offset, std::string_view message) {
  const std::string_view text = source.text;
  const std::string_view before = text.substr(0, offset);
  const size_t line_start = before.rfind('\n') + 1;
  const size_t line_end = std::min(text.find('\n', before.size()), text.size());
  const size_t column = before.size() - line_start;
  const size_t first = line_start + (column > kContextBytes ? column - kContextBytes : 0);
  const size_t last = std::min(line_end, before.size() + kContextBytes);
  const std::string_view lead = first > line_start ? "..." : "";
  return InvalidInput(source.name, ":", std::ranges::count(before, '\n') + 1, ":", column + 1,
                      ": error: ", Printable(message.substr(0, kMaxMessageBytes)),
                      message.size() > kMaxMessageBytes ? "...\n" : "\n", lead,
                      Printable(text.substr(first, last - first)), last < line_end ? "...\n" : "\n",
                      std::string(lead.size() + before.size() - first, ' '), "^");
}

absl::Status ErrorAt(const Module& module, const Instruction& instruction, std::string_view message) {
  if (module.source() == nullptr || instruction.source_offset() == Instruction::kNoSource) {
    return InvalidInput(Printable(message));
  }
  return ErrorAt(*module.source(), instruction.source_offset(), message);
}

}  // namespace hlofuse
