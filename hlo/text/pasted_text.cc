#include "hlofuse/hlo/text/pasted_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"

#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kSniffedBytes = 4096;
constexpr size_t kMaxLogPrefixBytes = 200;

// Replaces each line by what `keep` returns of it.
template <typename Filter>
void FilterLines(std::string& text, Filter keep) {
  std::string kept;
  kept.reserve(text.size());
  for (std::string_view rest = text; !rest.empty();) {
    const size_t end = std::min(rest.find('\n'), rest.size());
    kept += keep(rest.substr(0, end));
    kept += '\n';
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  text = std::move(kept);
}

// The length of a prefix such as `I0000 00:00:17.1 42 dump.cc:100]`, or 0.
size_t LogPrefixSize(std::string_view line) {
  line = line.substr(0, std::min(line.find('\n'), kMaxLogPrefixBytes));
  const size_t date = line.find_first_not_of("IWEF");
  if (date > 1 || !absl::ascii_isdigit(static_cast<unsigned char>(line[date]))) return 0;
  const size_t file = line.find(".cc:");
  const size_t close = file == kNowhere ? kNowhere : line.find_first_not_of("0123456789", file + 4);
  return close != kNowhere && line[close] == ']' ? close + 1 : 0;
}

bool IsFence(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of(' '), line.size())).starts_with("```");
}

bool HasFence(std::string_view text) {
  const size_t at = text.find("```");
  return at != kNowhere && IsFence(text.substr(text.rfind('\n', at) + 1));
}

}  // namespace

void RemoveWrapping(std::string& text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (const size_t at = text.find('\r'); at != kNowhere) {
    if (text.find('\n') == kNowhere) std::ranges::replace(text, '\r', '\n');
    std::erase(text, '\r');
  }
  if (HasFence(text)) {
    int fences = 0;
    FilterLines(text, [&](std::string_view line) {
      fences += IsFence(line) ? 1 : 0;
      return fences == 1 && !IsFence(line) ? line : "";
    });
  }
  if (LogPrefixSize(std::string_view(text).substr(std::min(text.find_first_not_of(" \n"), text.size()))) > 0) {
    FilterLines(text, [](std::string_view line) { return line.substr(LogPrefixSize(line)); });
  }
}

std::optional<std::string_view> DescribeForeignFormat(std::string_view text) {
  const std::string_view start = text.substr(0, kSniffedBytes);
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) return "this file is UTF-16; save it as UTF-8";
  if (std::ranges::any_of(start, [](unsigned char c) { return c < '\t'; })) {
    return "this is a binary file, such as an HLO proto; dump text with XLA_FLAGS=--xla_dump_hlo_as_text";
  }
  Scanner scanner(text);
  if (scanner.Consume("#loc") || scanner.Consume("module @") || scanner.Consume("module attributes") ||
      scanner.Consume("func.func") || (scanner.ConsumeWord("module") && start.find("func.func") != kNowhere)) {
    return R"(this is StableHLO (MLIR), not HLO text; use jax.jit(f).lower(x).as_text(dialect="hlo"))";
  }
  if (start.find("{ lambda ") != kNowhere && start.find("HloModule") == kNowhere) {
    return R"(this is a jaxpr, not HLO text; use jax.jit(f).lower(x).as_text(dialect="hlo"))";
  }
  if (start.starts_with("'HloModule") || start.starts_with("\"HloModule")) {
    return R"(this is a quoted Python string, with \n for its line breaks; print() it instead)";
  }
  return std::nullopt;
}

}  // namespace hlofuse
