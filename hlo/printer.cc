#include "hlofuse/hlo/printer.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace hlofuse {
namespace {

constexpr size_t kPieceBytes = 64 << 10;

bool IsCompactName(std::string_view name) { return name.find('#') != std::string_view::npos; }

// An element that was read as `state#1` has that name, which cannot stand in a definition. It becomes `state.element1`.
std::vector<std::string> LongFormNames(const Computation& computation) {
  if (std::ranges::none_of(computation.instructions, IsCompactName, &Instruction::name)) return {};
  std::vector<std::string> names;
  names.reserve(computation.size());
  absl::flat_hash_set<std::string_view> taken;
  for (const Instruction& each : computation.instructions) taken.insert(each.name());
  for (const Instruction& each : computation.instructions) {
    std::string& name = names.emplace_back(each.name());
    if (!IsCompactName(name)) continue;
    absl::StrReplaceAll({{"#", ".element"}}, &name);
    while (!taken.insert(name).second) name += '_';
  }
  return names;
}

class Printer {
 public:
  Printer(const Module& module, absl::FunctionRef<void(std::string_view)> sink) : module_(module), sink_(sink) {}

  void Print() {
    PrintHeader();
    for (const ComputationId id : module_.computations()) PrintComputation(id);
    Flush();
  }

  void PrintExcerpt(InstructionRef ref) {
    is_excerpt_ = true;
    if (module_[ref].opcode() == Opcode::kFusion) PrintComputation(module_[ref].fused_computation());
    Write("\n%");
    PrintInstruction(module_[ref.computation], ref.instruction);
    Flush();
  }

 private:
  template <typename... Pieces>
  void Write(const Pieces&... pieces) {
    ((out_ += pieces), ...);
  }

  void Flush() {
    sink_(out_);
    out_.clear();
  }

  std::string_view NameOf(const Computation& computation, InstructionId id) const {
    return long_form_names_.empty() ? computation[id].name() : long_form_names_[id.index()];
  }

  void PrintHeader() {
    const ModuleHeader& header = module_.header();
    Write("HloModule ", header.name);
    for (const Attribute& each : header.attributes) PrintAttribute(each);
    Write('\n');
    for (const DebugTable& table : header.debug_tables) {
      Write('\n', table.title, '\n');
      for (const std::string_view row : table.rows) Write(row, '\n');
    }
  }

  void PrintComputation(ComputationId id) {
    const Computation& computation = module_[id];
    if (!is_excerpt_) long_form_names_ = LongFormNames(computation);
    Write(id == module_.entry() ? "\nENTRY %" : "\n%", computation.name, " (");
    for (const InstructionId& each : computation.parameters) {
      Write(&each == computation.parameters.data() ? "" : ", ", NameOf(computation, each), ": ");
      AppendWithoutLayout(computation[each].shape(), out_);
    }
    Write(") -> ");
    AppendWithoutLayout(computation.result_shape(), out_);
    Write(" {\n");
    for (const InstructionId each : computation.ids()) {
      Write(each == computation.root ? std::string_view("  ROOT %") : "  %");
      PrintInstruction(computation, each);
      if (out_.size() >= kPieceBytes) Flush();
    }
    Write('}');
    for (const Attribute& each : computation.attributes) PrintAttribute(each);
    Write('\n');
  }

  void PrintInstruction(const Computation& computation, InstructionId id) {
    const Instruction& instruction = computation[id];
    Write(NameOf(computation, id), " = ", instruction.shape().text, ' ', Name(instruction.wrapped_opcode()));
    if (instruction.wrapped_opcode() != instruction.opcode()) {
      Write(Name(instruction.opcode()).substr(std::string_view("async").size()));
    }
    Write('(');
    if (instruction.opcode() == Opcode::kParameter) absl::StrAppend(&out_, instruction.parameter_number());
    if (instruction.opcode() == Opcode::kConstant) Write(instruction.literal());
    for (size_t i = 0; i < instruction.operands().size(); ++i) {
      AppendListSeparator(i, out_);
      Write('%', NameOf(computation, instruction.operand(i)));
    }
    Write(')');

    // XLA puts control edges ahead of the debug information and the backend config.
    std::span<const InstructionId> unwritten = instruction.control_predecessors();
    for (const Attribute& each : instruction.attributes()) {
      if (IsDebugInfo(each.key()) || each.key() == AttributeKey::kBackendConfig) {
        PrintControlEdges(computation, std::exchange(unwritten, {}));
      }
      if (each.key() != AttributeKey::kConstantValue && (!is_excerpt_ || !IsDebugInfo(each.key())))
        PrintAttribute(each);
    }
    PrintControlEdges(computation, unwritten);
    Write('\n');
  }

  void PrintControlEdges(const Computation& computation, std::span<const InstructionId> predecessors) {
    if (predecessors.empty()) return;
    Write(", control-predecessors={");
    for (const InstructionId& each : predecessors)
      Write(&each == predecessors.data() ? "%" : ", %", NameOf(computation, each));
    Write('}');
  }

  void PrintAttribute(const Attribute& attribute) {
    if (Syntax(attribute.key()) != AttributeSyntax::kCallees) {
      Write(", ", attribute.text());
      return;
    }
    const bool braces = NamesSeveralCallees(attribute.key());
    Write(", ", Name(attribute.key()), braces ? "={" : "=");
    for (const int64_t& callee : attribute.values()) {
      Write(&callee == attribute.values().data() ? "%" : ", %",
            module_[ComputationId(static_cast<size_t>(callee))].name);
    }
    if (braces) Write('}');
  }

  const Module& module_;
  absl::FunctionRef<void(std::string_view)> sink_;
  std::string out_;
  std::vector<std::string> long_form_names_;  // By instruction; empty if the computation needs none.
  bool is_excerpt_ = false;
};

}  // namespace

void Print(const Module& module, absl::FunctionRef<void(std::string_view)> sink) { Printer(module, sink).Print(); }

std::string Print(const Module& module) {
  std::string text;
  Print(module, [&](std::string_view piece) { text += piece; });
  return text;
}

std::string PrintExcerpt(const Module& module, InstructionRef instruction) {
  std::string text;
  const auto append = [&](std::string_view piece) { text += piece; };
  Printer(module, append).PrintExcerpt(instruction);
  return text.substr(1);  // Without the blank line that sets a computation apart.
}

}  // namespace hlofuse
