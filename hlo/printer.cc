#include "hlofuse/hlo/printer.h"

#include <span>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace hlofuse {
namespace {

constexpr size_t kPieceBytes = 64 << 10;

class Printer {
 public:
  Printer(const Module& module, absl::FunctionRef<void(std::string_view)> sink) : module_(module), sink_(sink) {}

  void Print() {
    PrintHeader();
    for (const ComputationId id : module_.computations()) PrintComputation(id);
    Flush();
  }

  void PrintExcerpt(InstructionRef ref) {
    with_debug_info_ = false;
    if (module_[ref].opcode() == Opcode::kFusion) PrintComputation(module_[ref].fused_computation());
    Write("\n%");
    PrintInstruction(module_[ref.computation], module_[ref]);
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
    Write(id == module_.entry() ? "\nENTRY %" : "\n%", computation.name, " (");
    for (const InstructionId& each : computation.parameters) {
      Write(&each == computation.parameters.data() ? "" : ", ", computation[each].name(), ": ");
      AppendWithoutLayout(computation[each].shape(), out_);
    }
    Write(") -> ");
    AppendWithoutLayout(computation.result_shape(), out_);
    Write(" {\n");
    for (const InstructionId each : computation.ids()) {
      Write(each == computation.root ? std::string_view("  ROOT %") : "  %");
      PrintInstruction(computation, computation[each]);
      if (out_.size() >= kPieceBytes) Flush();
    }
    Write('}');
    for (const Attribute& each : computation.attributes) PrintAttribute(each);
    Write('\n');
  }

  void PrintInstruction(const Computation& computation, const Instruction& instruction) {
    Write(instruction.name(), " = ", instruction.shape().text, ' ', Name(instruction.wrapped_opcode()));
    if (instruction.wrapped_opcode() != instruction.opcode()) {
      Write(Name(instruction.opcode()).substr(std::string_view("async").size()));
    }
    Write('(');
    if (instruction.opcode() == Opcode::kParameter) absl::StrAppend(&out_, instruction.parameter_number());
    if (instruction.opcode() == Opcode::kConstant) Write(instruction.literal());
    for (size_t i = 0; i < instruction.operands().size(); ++i) {
      AppendListSeparator(i, out_);
      Write('%', computation[instruction.operand(i)].name());
    }
    Write(')');

    // XLA puts control edges ahead of the debug information and the backend config.
    std::span<const InstructionId> unwritten = instruction.control_predecessors();
    for (const Attribute& each : instruction.attributes()) {
      if (IsDebugInfo(each.key()) || each.key() == AttributeKey::kBackendConfig) {
        PrintControlEdges(computation, std::exchange(unwritten, {}));
      }
      if (each.key() != AttributeKey::kConstantValue && (with_debug_info_ || !IsDebugInfo(each.key())))
        PrintAttribute(each);
    }
    PrintControlEdges(computation, unwritten);
    Write('\n');
  }

  void PrintControlEdges(const Computation& computation, std::span<const InstructionId> predecessors) {
    if (predecessors.empty()) return;
    Write(", control-predecessors={");
    for (const InstructionId& each : predecessors)
      Write(&each == predecessors.data() ? "%" : ", %", computation[each].name());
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
  bool with_debug_info_ = true;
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
