#include "tests/fuzz/mutate.h"

#include <algorithm>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include "hlofuse/hlo/element_type.h"
#include "hlofuse/hlo/opcode.h"
#include "hlofuse/hlo/parser.h"
#include "hlofuse/hlo/printer.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/scanner.h"
#include "tests/support/random_fusions.h"

namespace hlofuse {
namespace {

constexpr std::string_view kNumbers[] = {"0",
                                         "1",
                                         "2",
                                         "3",
                                         "-1",
                                         "32",
                                         "33",
                                         "1024",
                                         "65537",
                                         "2147483648",
                                         "?",
                                         "<=8",
                                         "1099511627776",
                                         "36028797018963968",
                                         "9223372036854775807"};
constexpr std::string_view kLayouts[] = {"{0,1}", "{0,2,1}", "{1,0:T(8,128)}", "{0:E(4)}", "{1,0:S(5)}", ""};

class Mutator {
 public:
  Mutator(std::string text, uint32_t seed) : text_(std::move(text)), random_(seed) {}

  std::string Mutate() && {
    using Edit = void (Mutator::*)();
    constexpr Edit kEdits[] = {&Mutator::ChangeWord,   &Mutator::ChangeWord,     &Mutator::ChangeWord,
                               &Mutator::CopyLine,     &Mutator::InsertOp,       &Mutator::InsertOp,
                               &Mutator::DropLine,     &Mutator::AddControlEdge, &Mutator::ChangeLayout,
                               &Mutator::WrapInFusions};
    (this->*Pick(kEdits))();
    return std::move(text_);
  }

 private:
  template <typename Range>
  auto Pick(const Range& range) -> std::remove_cvref_t<decltype(range[0])> {
    return range[random_() % std::size(range)];
  }

  std::vector<std::string> Lines() const { return absl::StrSplit(text_, '\n'); }

  // Runs of word characters and of others, in turn.
  std::vector<std::string> Pieces() const {
    std::vector<std::string> pieces(1);
    for (const char c : text_) {
      if (!pieces.back().empty() && Scanner::IsWordCharacter(c) != Scanner::IsWordCharacter(pieces.back().front()))
        pieces.emplace_back();
      pieces.back() += c;
    }
    return pieces;
  }

  // Empty unless the line defines an instruction.
  static std::string NameOn(const std::string& line) {
    const size_t equals = line.find(" = ");
    if (equals == std::string::npos) return "";
    const std::string before = line.substr(0, equals);
    return before.substr(before.find_last_of(" %") + 1);
  }

  std::string NameBefore(const std::vector<std::string>& lines, size_t at) {
    constexpr size_t kReach = 6;
    return NameOn(lines[at - std::min<size_t>(at, 1 + random_() % kReach)]);
  }

  // A size or a type that changes everywhere at once often leaves the shapes in agreement.
  void ChangeWord() {
    std::vector<std::string> pieces = Pieces();
    size_t at = random_() % pieces.size();
    if (at + 1 < pieces.size() && !Scanner::IsWordCharacter(pieces[at].front())) ++at;
    const std::string word = pieces[at];
    std::string other;
    bool everywhere = random_() % 4 != 0;
    if (absl::ascii_isdigit(static_cast<unsigned char>(word[0]))) {
      other = Pick(kNumbers);
    } else if (ElementTypeNamed(word)) {
      other = Pick(kElementTypes).name;
    } else {
      const auto line = static_cast<size_t>(std::ranges::count(absl::StrJoin(pieces.data(), &pieces[at], ""), '\n'));
      other = OpcodeNamed(word) ? std::string(Pick(kOpcodes).name) : NameBefore(Lines(), line);
      everywhere = false;
    }
    pieces[at] = other;
    if (everywhere) std::ranges::replace(pieces, word, other);
    text_ = absl::StrJoin(pieces, "");
  }

  // Gives `definition` a fresh name, after line `at`, and makes some later uses of that line's value use it.
  void DefineAfter(std::vector<std::string> lines, size_t at, const std::string& definition) {
    const std::string old_name = NameOn(lines[at]);
    const std::string name = Concat("v", random_() % 1000);
    const std::string before = absl::StrJoin(lines.data(), &lines[at] + 1, "\n");
    text_ = absl::StrJoin(&lines[at] + 1, lines.data() + lines.size(), "\n");
    std::vector<std::string> after = Pieces();
    for (std::string& each : after) {
      if (each == old_name && random_() % 3 != 0) each = name;
    }
    text_ = Concat(before, "\n", name, definition, "\n", absl::StrJoin(after, ""));
  }

  void CopyLine() {
    const std::vector<std::string> lines = Lines();
    const size_t at = random_() % lines.size();
    if (!NameOn(lines[at]).empty()) DefineAfter(lines, at, lines[at].substr(lines[at].find(" = ")));
  }

  // The parser infers the new op's shape, which is most often its operand's.
  void InsertOp() {
    const std::vector<std::string> lines = Lines();
    const size_t at = random_() % lines.size();
    const std::string value = NameOn(lines[at]);
    const std::string other = NameBefore(lines, at);
    const std::string ops[] = {Concat("copy(", value, ")"),
                               Concat("opt-barrier(", value, ")"),
                               Concat("negate(", value, ")"),
                               Concat("add(", value, ", ", other, ")"),
                               Concat("reverse(", value, "), dimensions={0}"),
                               Concat("transpose(", value, "), dimensions={1,0}"),
                               Concat("concatenate(", value, "), dimensions={0}"),
                               Concat("get-tuple-element(tuple(", value, ", ", other, ")), index=0")};
    DefineAfter(lines, at, Concat(" = ", Pick(ops)));
  }

  void DropLine() {
    std::vector<std::string> lines = Lines();
    lines[random_() % lines.size()].clear();
    text_ = absl::StrJoin(lines, "\n");
  }

  void AddControlEdge() {
    std::vector<std::string> lines = Lines();
    const size_t at = random_() % lines.size();
    lines[at] += Concat(", control-predecessors={", NameBefore(lines, at), "}");
    text_ = absl::StrJoin(lines, "\n");
  }

  void ChangeLayout() {
    const size_t bracket = text_.find(']', random_() % (text_.size() + 1));
    if (bracket == std::string::npos) return;
    const size_t end = text_[bracket + 1] == '{' ? text_.find('}', bracket) : bracket;
    text_.replace(bracket + 1, end - bracket, Pick(kLayouts));
  }

  void WrapInFusions() {
    absl::StatusOr<Module> module = Parse(text_);
    if (module.ok()) text_ = Print(WithRandomFusions(*std::move(module), static_cast<uint32_t>(random_())));
  }

  std::string text_;
  std::minstd_rand random_;
};

}  // namespace

std::string MutateHlo(std::string text, uint32_t seed) { return Mutator(std::move(text), seed).Mutate(); }

}  // namespace hlofuse
