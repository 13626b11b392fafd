#include "hlofuse/hlo/parser.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"

#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/text/computation_reader.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"
#include "hlofuse/hlo/text/pasted_text.h"
#include "hlofuse/hlo/text/shape_reader.h"
#include "hlofuse/hlo/verifier.h"

namespace hlofuse {
namespace {

constexpr std::string_view kDebugTableTitles[] = {"FileNames", "FunctionNames", "FileLocations", "StackFrames"};

// Reading that many would take gigabytes, and counting their equals signs takes nothing. The verifier counts exactly.
bool HasTooManyDefinitions(std::string_view text) {
  constexpr std::string_view kEquals = " = ";
  if (text.size() <= kMaxInstructions * kEquals.size()) return false;
  size_t count = 0;
  for (size_t at = text.find(kEquals); at != std::string_view::npos; at = text.find(kEquals, at + kEquals.size()))
    ++count;
  return count > kMaxInstructions;
}

class ModuleReader {
 public:
  ModuleReader(Scanner& scanner, Module& module) : scanner_(scanner), module_(module), computations_(scanner, module) {}

  void Read() {
    ReadHeader();
    while (ReadDebugTable()) {
    }
    if (scanner_.AtEnd()) scanner_.Fail(0, "the text holds no computation");
    if (AtInstruction(scanner_)) {
      module_.set_entry(computations_.ReadBareInstructions("main"));
    } else {
      ReadComputations();
    }
    if (scanner_.failed()) return;
    ModuleHeader& header = module_.mutable_header();
    if (header.name.empty())
      header.name = module_.arena().Copy(Concat("module_", module_[module_.entry()].name));  // As XLA does.
    CheckEntryLayout();
  }

 private:
  static bool AtInstruction(Scanner scanner) {
    scanner.ConsumeWord("ROOT");
    return !scanner.Name().empty() && scanner.Peek() == '=';
  }

  void ReadHeader() {
    ModuleHeader& header = module_.mutable_header();
    if (!scanner_.ConsumeWord("HloModule")) return;
    header.name = scanner_.Name();
    if (header.name.empty()) scanner_.FailExpecting("the module's name");
    scanner_.Consume(':');  // As old versions of XLA wrote it.
    header.attributes = computations_.ReadPlainAttributes();
  }

  bool ReadDebugTable() {
    for (const std::string_view title : kDebugTableTitles) {
      if (!scanner_.ConsumeWord(title)) continue;
      DebugTable table{.title = title, .rows = {}};
      while (absl::ascii_isdigit(static_cast<unsigned char>(scanner_.Peek()))) {
        const size_t start = scanner_.offset();
        scanner_.Integer();
        scanner_.AttributeValue();
        table.rows.push_back(scanner_.Since(start));
      }
      module_.mutable_header().debug_tables.push_back(std::move(table));
      return true;
    }
    return false;
  }

  void ReadComputations() {
    ComputationId last;
    while (!scanner_.AtEnd()) {
      const size_t start = scanner_.offset();
      if (scanner_.ConsumeWord("HloModule"))
        scanner_.Fail(start, "a second module starts here; give one module a file");
      const bool is_entry = scanner_.ConsumeWord("ENTRY");
      if (is_entry && module_.entry()) {
        scanner_.Fail(start, Concat("a second ENTRY; the first is '", module_[module_.entry()].name, "'"));
      }
      last = computations_.ReadNamedComputation();
      if (is_entry) module_.set_entry(last);
    }
    if (!module_.entry()) module_.set_entry(last);
  }

  // The header's copy of the entry's signature goes stale when a dump is edited by hand.
  void CheckEntryLayout() {
    const std::string_view layout = module_.header().attributes.Text(AttributeKey::kEntryComputationLayout);
    if (layout.empty()) return;
    const Computation& entry = module_[module_.entry()];
    const auto check = [&](const Instruction& instruction, std::string_view role) {
      const size_t start = scanner_.NextOffset();
      const Shape* shape = ReadShape(scanner_, module_);
      if (shape == nullptr || Compatible(*shape, instruction.shape())) return;
      scanner_.Fail(start, Concat("entry_computation_layout gives ", role, " '", instruction.name(), "' as ",
                                  WithoutLayout(*shape), ", but it is ", WithoutLayout(instruction.shape())));
    };
    const auto start = static_cast<size_t>(layout.data() - module_.source()->text.data());
    scanner_.MoveTo(start);
    scanner_.Expect('{');
    scanner_.Expect('(');
    size_t count = 0;
    scanner_.ListUntil(')', [&] {
      if (count < entry.parameters.size()) {
        check(entry[entry.parameters[count]], "parameter");
      } else {
        ReadShape(scanner_, module_);
      }
      ++count;
    });
    if (count != entry.parameters.size()) {
      scanner_.Fail(start, Concat("entry_computation_layout lists ", count, " parameters, but the entry has ",
                                  entry.parameters.size()));
    }
    if (!scanner_.Consume("->")) scanner_.FailExpecting("'->'");
    check(entry[entry.root], "the result");
  }

  Scanner& scanner_;
  Module& module_;
  ComputationReader computations_;
};

}  // namespace

absl::StatusOr<Module> ParseUnverified(std::string text, std::string source_name) {
  const auto source = std::make_shared<Source>(Source{std::move(source_name), std::move(text)});
  if (source->text.size() > kMaxTextBytes) {
    return ErrorAt(*source, 0, Concat("the text is larger than the limit of ", kMaxTextBytes, " bytes"));
  }
  if (HasTooManyDefinitions(source->text)) {
    return ErrorAt(*source, 0, Concat("the text has more instructions than the limit of ", kMaxInstructions));
  }
  RemoveWrapping(source->text);
  Module module(source);
  Scanner scanner(source->text);
  ModuleReader(scanner, module).Read();
  if (!scanner.failed()) return module;
  if (const auto foreign = DescribeForeignFormat(source->text)) {
    return ErrorAt(*source, Scanner(source->text).NextOffset(), *foreign);
  }
  return ErrorAt(*source, scanner.error_offset(), scanner.error());
}

absl::StatusOr<Module> Parse(std::string text, std::string source_name) {
  absl::StatusOr<Module> module = ParseUnverified(std::move(text), std::move(source_name));
  if (!module.ok()) return module;
  if (absl::Status status = Verify(*module); !status.ok()) return status;
  return module;
}

absl::StatusOr<const Shape*> ParseShape(std::string text, Module& module, std::string source_name) {
  const Source source{std::move(source_name), std::move(text)};
  Scanner scanner(source.text);
  const Shape* shape = ReadShape(scanner, module);
  if (!scanner.AtEnd()) scanner.FailExpecting("the end of the shape");
  if (scanner.failed()) return ErrorAt(source, scanner.error_offset(), scanner.error());
  return shape;
}

}  // namespace hlofuse
