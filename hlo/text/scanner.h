// A cursor over HLO text.
//
// The first failure is kept and moves the cursor to the end, so that callers need not check each step: their loops
// stop at the end of the text, and they ask once whether all went well.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace hlofuse {

class Scanner {
 public:
  explicit Scanner(std::string_view text, size_t offset = 0) : text_(text), at_(offset) {}

  bool failed() const { return failed_; }
  size_t error_offset() const { return error_offset_; }
  const std::string& error() const { return error_; }
  void Fail(size_t offset, std::string message);
  // Fails at the next token, with "expected WHAT, found ...".
  void FailExpecting(std::string_view what);

  // The position of the cursor, which may be before space or a comment.
  size_t offset() const { return at_; }
  void MoveTo(size_t offset) { at_ = failed_ ? text_.size() : offset; }
  std::string_view Since(size_t start) const { return failed_ ? "" : text_.substr(start, at_ - start); }
  std::string_view rest() const { return text_.substr(at_); }
  // The character at the cursor, or 0 at the end.
  char Current() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  // All that follow first skip space and comments.

  size_t NextOffset() {
    while (Current() == ' ') ++at_;
    if (Is(Current(), kSpace) || Current() == '/') SkipSpaceAndComments();
    return at_;
  }
  bool AtEnd() { return NextOffset() == text_.size(); }
  char Peek() {
    NextOffset();
    return Current();
  }
  bool Consume(char wanted) {
    if (Peek() != wanted) return false;
    ++at_;
    return true;
  }
  bool Consume(std::string_view wanted);
  void Expect(char wanted);
  // Consumes the word only if it stands alone.
  bool ConsumeWord(std::string_view wanted);

  // A run of letters, digits, `_`, `.` and `-`; empty if there is none.
  std::string_view Word() {
    const size_t start = NextOffset();
    while (Is(Current(), kWord)) ++at_;
    return text_.substr(start, at_ - start);
  }
  // A word with an optional `%`, which is left out of the result.
  std::string_view Name() {
    Consume('%');
    return Word();
  }
  // A name, or `name#1#0` for an element of a tuple.
  std::string_view ValueName() {
    const std::string_view name = Name();
    return Current() == '#' && !name.empty() ? ElementOf(name) : name;
  }
  int64_t Integer();

  // Passes the string, or the bracketed text with all that it nests, that starts at the cursor.
  void SkipString();
  void SkipBracketed();
  // The text of an attribute's value, whatever its syntax.
  std::string_view AttributeValue();

  // Calls `read_item` for each item of a comma-separated list, and consumes `close`.
  template <typename ItemReader>
  void ListUntil(char close, ItemReader read_item) {
    if (Consume(close)) return;
    do {
      read_item();
    } while (Consume(','));
    Expect(close);
  }

  static bool IsWordCharacter(char c) { return Is(c, kWord); }

 private:
  enum Class : uint8_t { kSpace = 1, kWord = 2, kStructural = 4 };

  static constexpr std::array<uint8_t, 256> kClasses = [] {
    std::array<uint8_t, 256> classes{};
    const auto mark = [&](std::string_view characters, Class kind) {
      for (const char c : characters) classes[static_cast<unsigned char>(c)] |= kind;
    };
    mark(" \t\n\r", kSpace);
    mark("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-", kWord);
    mark("\"/()[]{}", kStructural);
    return classes;
  }();

  static bool Is(char c, Class kind) { return (kClasses[static_cast<unsigned char>(c)] & kind) != 0; }
  void SkipSpaceAndComments();
  bool SkipComment();
  std::string_view ElementOf(std::string_view tuple_name);

  std::string_view text_;
  size_t at_;
  bool failed_ = false;
  size_t error_offset_ = 0;
  std::string error_;
};

}  // namespace hlofuse
