#include "hlofuse/hlo/text/scanner.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

constexpr size_t kMaxQuotedBytes = 24;

constexpr char Closing(char open) { return open == '(' ? ')' : open == '[' ? ']' : '}'; }
constexpr bool IsOpening(char c) { return c == '(' || c == '[' || c == '{'; }

}  // namespace

void Scanner::Fail(size_t offset, std::string message) {
  if (!failed_) {
    error_offset_ = offset;
    error_ = std::move(message);
  }
  failed_ = true;
  at_ = text_.size();
}

void Scanner::FailExpecting(std::string_view what) {
  if (AtEnd()) {
    Fail(text_.find_last_not_of(" \t\r\n") + 1, Concat("expected ", what, ", but the text ends here"));
    return;
  }
  if (rest().starts_with("\x1b[")) {
    Fail(at_, Concat("expected ", what, ", found a terminal's colour code; save the text without colours"));
    return;
  }
  const std::string_view found = rest().substr(0, std::min(rest().find_first_of(" \t\r\n"), kMaxQuotedBytes));
  Fail(at_, Concat("expected ", what, ", found '", found, "'"));
}

bool Scanner::SkipComment() {
  if (rest().starts_with("//")) {
    at_ = std::min(text_.find('\n', at_), text_.size());
    return true;
  }
  if (!rest().starts_with("/*")) return false;
  const size_t close = text_.find("*/", at_ + 2);
  if (close == std::string_view::npos) {
    Fail(at_, "this comment is never closed");
  } else {
    at_ = close + 2;
  }
  return true;
}

void Scanner::SkipSpaceAndComments() {
  do {
    while (Is(Current(), kSpace)) ++at_;
  } while (Current() == '/' && SkipComment());
}

bool Scanner::Consume(std::string_view wanted) {
  NextOffset();
  if (!rest().starts_with(wanted)) return false;
  at_ += wanted.size();
  return true;
}

void Scanner::Expect(char wanted) {
  if (!Consume(wanted)) FailExpecting(std::string{'\'', wanted, '\''});
}

bool Scanner::ConsumeWord(std::string_view wanted) {
  const size_t start = NextOffset();
  if (Current() == wanted.front() && Word() == wanted) return true;
  MoveTo(start);
  return false;
}

std::string_view Scanner::ElementOf(std::string_view tuple_name) {
  const size_t start = at_ - tuple_name.size();
  while (Current() == '#') {
    ++at_;
    if (Current() < '0' || Current() > '9') Fail(at_, "expected the number of a tuple's element after '#'");
    Integer();
  }
  return Since(start);
}

int64_t Scanner::Integer() {
  NextOffset();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
  if (error == std::errc::result_out_of_range) {
    Fail(at_, "this number overflows the limit of 64 bits");
  } else if (error != std::errc()) {
    FailExpecting("an integer");
  } else {
    at_ = static_cast<size_t>(end - text_.data());
  }
  return value;
}

void Scanner::SkipString() {
  const size_t open = at_;
  for (size_t quote = text_.find('"', open + 1); quote != std::string_view::npos; quote = text_.find('"', quote + 1)) {
    size_t backslashes = 0;
    while (text_[quote - 1 - backslashes] == '\\') ++backslashes;
    if (backslashes % 2 != 0) continue;
    at_ = quote + 1;
    // XLA lets a string span lines. One that does, and closes right before a word, has run into the next string.
    if (!Is(Current(), kWord) || Since(open).find('\n') == std::string_view::npos) return;
    break;
  }
  Fail(open, "the string that starts here is never closed");
}

void Scanner::SkipBracketed() {
  const size_t start = at_;
  std::string awaited;
  while (at_ < text_.size()) {
    const char c = text_[at_];
    if (!Is(c, kStructural)) {
      ++at_;
    } else if (c == '"') {
      SkipString();
    } else if (c == '/') {
      if (!SkipComment()) ++at_;
    } else if (IsOpening(c)) {
      awaited += Closing(c);
      ++at_;
    } else if (c == awaited.back()) {
      ++at_;
      awaited.pop_back();
      if (awaited.empty()) return;
    } else {
      break;
    }
  }
  Fail(start, Concat("the '", text_.substr(start, 1), "' here is not closed by a matching bracket"));
}

std::string_view Scanner::AttributeValue() {
  const size_t start = NextOffset();
  while (at_ < text_.size()) {
    const char c = text_[at_];
    if (c == '"') {
      SkipString();
    } else if (IsOpening(c)) {
      SkipBracketed();
    } else if (c == ' ') {
      // A value can have a second, bracketed part: `mesh['x'=2] {'x'}`.
      const size_t next = text_.find_first_not_of(' ', at_);
      if (next == std::string_view::npos || !IsOpening(text_[next])) break;
      at_ = next;
    } else if (c == ',' || Is(c, kSpace) || Is(c, kStructural)) {
      break;
    } else {
      ++at_;
    }
  }
  if (at_ == start) FailExpecting("a value");
  return Since(start);
}

}  // namespace hlofuse
