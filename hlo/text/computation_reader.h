// Reads computations and their instructions from text, and adds them to a module.
#pragma once

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/module.h"
#include "hlofuse/hlo/text/scanner.h"

namespace hlofuse {

// What these return means nothing once the scanner has failed.
class ComputationReader {
 public:
  ComputationReader(Scanner& scanner, Module& module) : scanner_(scanner), module_(module) {}

  // `name (signature) { instructions }, attributes`
  ComputationId ReadNamedComputation();
  // Instructions up to the end of the text. An operand that has a shape but no definition, as in a line from a
  // profiler, becomes a parameter.
  ComputationId ReadBareInstructions(std::string_view name);
  // `, name=value` for a module or a computation, which name no instruction and no callee.
  Attributes ReadPlainAttributes();

 private:
  // A computation being read. Another opens inside it when a callee is written in place.
  struct Scope {
    explicit Scope(Module& module) : writer(module) {}

    ComputationWriter writer;
    absl::flat_hash_map<std::string_view, InstructionId> names;
    InstructionId root;
    size_t implied_parameters = 0;
  };
  struct Parts;

  Scope& scope() { return scopes_[open_scopes_ - 1]; }
  void OpenScope();
  ComputationId CloseScope(std::string_view name, size_t offset, Attributes attributes = {});
  void ReadBracedInstructions();
  const Shape* ReadSignature();
  bool EnterNesting();

  void ReadInstruction();
  InstructionId ReadDefinition(std::string_view name, size_t offset, const Shape* shape, bool nested);
  void ReadOpcode(Parts& parts);
  void ReadArguments(Parts& parts, const Shape* shape);
  InstructionId ReadOperand();
  InstructionId ReadReference(std::string_view role);
  InstructionId AddTupleElements(InstructionId value, std::string_view name);
  void ReadAttributes(Parts& parts);
  Attribute ReadAttribute(AttributeKey key, size_t start);
  void ReadCallees(AttributeKey key, absl::InlinedVector<int64_t, 4>& callees);
  ComputationId ReadCallee();

  Scanner& scanner_;
  Module& module_;
  absl::flat_hash_map<std::string_view, ComputationId> computation_names_;
  std::deque<Scope> scopes_;                 // Closed ones are kept for their memory.
  std::optional<size_t> first_computation_;  // Its offset.
  std::string_view current_name_;
  size_t open_scopes_ = 0;
  int nesting_ = 0;
  bool undefined_operands_are_parameters_ = false;
  std::vector<int64_t> values_;
};

}  // namespace hlofuse
