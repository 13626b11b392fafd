#include "hlofuse/hlo/text/computation_reader.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"

#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/text/attribute_text.h"
#include "hlofuse/hlo/text/call_cycle.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/literal_reader.h"
#include "hlofuse/hlo/text/shape_reader.h"
#include "hlofuse/hlo/verify/left_out_shapes.h"

namespace hlofuse {
namespace {

constexpr std::pair<std::string_view, Opcode> kAsyncSuffixes[] = {
    {"-start", Opcode::kAsyncStart}, {"-update", Opcode::kAsyncUpdate}, {"-done", Opcode::kAsyncDone}};

bool IsName(std::string_view word) {
  return !word.empty() && (absl::ascii_isalpha(static_cast<unsigned char>(word.front())) || word.front() == '_');
}

std::string_view TupleName(std::string_view value_name) { return value_name.substr(0, value_name.find('#')); }

std::string UnknownOpcodeMessage(std::string_view word) {
  std::string message = Concat("unknown opcode '", word, "'");
  std::string dashed(word);
  std::ranges::replace(dashed, '_', '-');
  const auto* longer =
      std::ranges::find_if(kOpcodes, [&](const OpcodeInfo& each) { return each.name.starts_with(dashed); });
  return longer == std::end(kOpcodes) ? message : Concat(message, "; did you mean '", longer->name, "'?");
}

}  // namespace

struct ComputationReader::Parts {
  Opcode opcode = Opcode::kTuple;
  Opcode wrapped_opcode = Opcode::kTuple;
  size_t parameter_number = 0;
  absl::InlinedVector<InstructionId, 8> operands;
  absl::InlinedVector<InstructionId, 2> control_predecessors;
  absl::InlinedVector<Attribute, 8> attributes;
};

ComputationId ComputationReader::ReadNamedComputation() {
  const size_t start = scanner_.NextOffset();
  const std::string_view name = scanner_.Name();
  if (!IsName(name)) {
    scanner_.MoveTo(start);
    scanner_.FailExpecting("a computation");
  }
  if (computation_names_.contains(name)) scanner_.Fail(start, Concat("computation '", name, "' is already defined"));
  module_.ReserveName(name);
  current_name_ = name;
  first_computation_ = first_computation_.value_or(start);
  const Shape* result = scanner_.Peek() == '(' ? ReadSignature() : nullptr;
  OpenScope();
  ReadBracedInstructions();
  const ComputationId id = CloseScope(name, start, ReadPlainAttributes());
  if (scanner_.failed()) return id;
  if (const Shape& actual = module_[id].result_shape(); result != nullptr && !Compatible(*result, actual)) {
    scanner_.Fail(start, Concat("the signature of '", name, "' gives its result as ", WithoutLayout(*result),
                                ", but its root is ", WithoutLayout(actual)));
  }
  computation_names_.emplace(name, id);
  return id;
}

ComputationId ComputationReader::ReadBareInstructions(std::string_view name) {
  const size_t start = scanner_.NextOffset();
  undefined_operands_are_parameters_ = true;
  OpenScope();
  while (!scanner_.AtEnd()) ReadInstruction();
  return CloseScope(name, start);
}

Attributes ComputationReader::ReadPlainAttributes() {
  Parts parts;
  ReadAttributes(parts);
  return module_.arena().Copy<Attribute>(parts.attributes);
}

// The parameters repeat the body's own, and XLA ignores them too.
const Shape* ComputationReader::ReadSignature() {
  scanner_.SkipBracketed();
  if (!scanner_.Consume("->")) scanner_.FailExpecting("'->'");
  return ReadShape(scanner_, module_);
}

void ComputationReader::OpenScope() {
  if (open_scopes_++ == scopes_.size()) scopes_.emplace_back(module_);
  scope().names.clear();
  scope().root = {};
  scope().implied_parameters = 0;
}

ComputationId ComputationReader::CloseScope(std::string_view name, size_t offset, Attributes attributes) {
  Scope& closing = scope();
  --open_scopes_;
  if (closing.writer.size() == 0) scanner_.Fail(offset, Concat("computation '", name, "' has no instructions"));
  const InstructionId root = closing.root ? closing.root : InstructionId(closing.writer.size() - 1);
  return module_.Add(closing.writer.Finish(name, root, attributes));
}

void ComputationReader::ReadBracedInstructions() {
  scanner_.Expect('{');
  while (!scanner_.failed() && !scanner_.Consume('}')) ReadInstruction();
}

bool ComputationReader::EnterNesting() {
  if (nesting_ >= kMaxTextNesting) {
    scanner_.Fail(scanner_.NextOffset(), Concat("definitions are nested deeper than the limit of ", kMaxTextNesting));
  }
  nesting_ += scanner_.failed() ? 0 : 1;
  return !scanner_.failed();
}

void ComputationReader::ReadInstruction() {
  const size_t line_start = scanner_.NextOffset();
  const bool is_root = scanner_.ConsumeWord("ROOT");
  if (is_root && scope().root) scanner_.Fail(line_start, "a second ROOT in one computation");
  const size_t start = scanner_.NextOffset();
  const std::string_view name = scanner_.Name();
  if (!IsName(name)) {
    scanner_.MoveTo(start);
    scanner_.FailExpecting(name == "..." ? "an instruction (were some left out?)" : "an instruction or '}'");
    return;
  }
  module_.ReserveName(name);
  scanner_.Expect('=');
  const Shape* shape = AtShape(scanner_) ? ReadShape(scanner_, module_) : nullptr;
  const InstructionId id = ReadDefinition(name, start, shape, /*nested=*/false);
  if (!scope().names.emplace(name, id).second) scanner_.Fail(start, Concat("'", name, "' is already defined"));
  if (is_root) scope().root = id;
}

// A definition that is nested in an operand list has no name, and no attributes: its comma starts the next operand.
InstructionId ComputationReader::ReadDefinition(std::string_view name, size_t offset, const Shape* shape, bool nested) {
  Parts parts;
  ReadOpcode(parts);
  ReadArguments(parts, shape);
  if (!nested) ReadAttributes(parts);
  if (scanner_.failed()) return {};

  // XLA takes this shape from the recv, whatever the text says.
  if (parts.opcode == Opcode::kRecvDone && parts.operands.size() == 1 &&
      scope().writer[parts.operands.front()].opcode() == Opcode::kRecv) {
    shape = nullptr;
  }
  if (nested) name = module_.arena().Copy(Concat(Name(parts.opcode), "_at_", offset));
  Instruction instruction(parts.opcode, shape != nullptr ? *shape : module_.TupleShape({}), name,
                          module_.arena().Copy<Attribute>(parts.attributes));
  instruction.set_wrapped_opcode(parts.wrapped_opcode);
  instruction.set_parameter_number(parts.parameter_number);
  instruction.set_source_offset(offset);
  if (shape == nullptr) {
    const absl::StatusOr<const Shape*> inferred = InferLeftOutShape(scope().writer, instruction, parts.operands);
    if (!inferred.ok()) {
      scanner_.Fail(offset, Concat("'", name, "' has no shape, and ", inferred.status().message()));
      return {};
    }
    instruction.set_shape(**inferred);
  }
  return scope().writer.Add(instruction, parts.operands, parts.control_predecessors);
}

void ComputationReader::ReadOpcode(Parts& parts) {
  const size_t start = scanner_.NextOffset();
  const std::string_view word = scanner_.Word();
  if (const std::optional<Opcode> opcode = OpcodeNamed(word)) {
    parts.opcode = parts.wrapped_opcode = *opcode;
    return;
  }
  for (const auto& [suffix, async_opcode] : kAsyncSuffixes) {
    if (!word.ends_with(suffix)) continue;
    if (const std::optional<Opcode> wrapped = OpcodeNamed(word.substr(0, word.size() - suffix.size()))) {
      parts.opcode = async_opcode;
      parts.wrapped_opcode = *wrapped;
      return;
    }
  }
  if (word.empty()) scanner_.FailExpecting("an opcode");
  scanner_.Fail(start, UnknownOpcodeMessage(word));
}

void ComputationReader::ReadArguments(Parts& parts, const Shape* shape) {
  scanner_.Expect('(');
  if (parts.opcode != Opcode::kParameter && parts.opcode != Opcode::kConstant) {
    scanner_.ListUntil(')', [&] { parts.operands.push_back(ReadOperand()); });
    return;
  }
  const size_t start = scanner_.NextOffset();
  if (shape == nullptr) {
    scanner_.Fail(start, Concat("a ", Name(parts.opcode), " needs a shape"));
  } else if (parts.opcode == Opcode::kConstant) {
    ReadLiteral(scanner_, *shape);
    parts.attributes.emplace_back(AttributeKey::kConstantValue, scanner_.Since(start));
  } else {
    const int64_t number = scanner_.Integer();
    if (number < 0 || number > std::numeric_limits<int32_t>::max()) scanner_.Fail(start, "impossible parameter number");
    parts.parameter_number = static_cast<size_t>(number);
  }
  scanner_.Expect(')');
}

InstructionId ComputationReader::ReadOperand() {
  const size_t start = scanner_.NextOffset();
  const Shape* shape = AtShape(scanner_) ? ReadShape(scanner_, module_) : nullptr;
  const size_t name_start = scanner_.NextOffset();
  const bool is_definition = !scanner_.Word().empty() && scanner_.Current() == '(';
  scanner_.MoveTo(name_start);
  if (is_definition) {
    if (!EnterNesting()) return {};
    const InstructionId id = ReadDefinition("", start, shape, /*nested=*/true);
    --nesting_;
    return id;
  }
  if (shape != nullptr && undefined_operands_are_parameters_) {
    const std::string_view name = scanner_.ValueName();
    if (IsName(name) && !scope().names.contains(name) && !scope().names.contains(TupleName(name))) {
      Instruction parameter(Opcode::kParameter, *shape, name);
      parameter.set_parameter_number(scope().implied_parameters++);
      parameter.set_source_offset(name_start);
      module_.ReserveName(name);
      scope().names.emplace(name, scope().writer.Add(parameter));
    }
    scanner_.MoveTo(name_start);
  }
  const InstructionId id = ReadReference("operand");
  if (id && shape != nullptr && !Compatible(*shape, scope().writer[id].shape())) {
    const Instruction& operand = scope().writer[id];
    scanner_.Fail(start, Concat("operand '", operand.name(), "' is written as ", WithoutLayout(*shape), ", but it is ",
                                WithoutLayout(operand.shape())));
  }
  return id;
}

InstructionId ComputationReader::ReadReference(std::string_view role) {
  const size_t start = scanner_.NextOffset();
  const std::string_view name = scanner_.ValueName();
  if (open_scopes_ > 0) {
    if (const auto found = scope().names.find(name); found != scope().names.end()) return found->second;
    if (const auto tuple = scope().names.find(TupleName(name)); tuple != scope().names.end())
      return AddTupleElements(tuple->second, name);
  }
  if (name.empty()) scanner_.FailExpecting(Concat("the name of the ", role));
  scanner_.Fail(start, Concat(role, " '", TupleName(name), "' is not defined earlier in this computation"));
  return {};
}

// Each get-tuple-element is named as the text spells it, so that reports show what the user sees, and later uses find
// it.
InstructionId ComputationReader::AddTupleElements(InstructionId value, std::string_view name) {
  const auto name_offset = static_cast<size_t>(name.data() - module_.source()->text.data());
  for (Scanner path(name, TupleName(name).size()); path.Consume('#');) {
    const size_t mark = path.offset() - 1;
    const int64_t index = path.Integer();
    const Shape& shape = scope().writer[value].shape();
    if (!shape.is_tuple() || std::cmp_greater_equal(index, shape.elements.size())) {
      scanner_.Fail(name_offset + mark,
                    Concat("'", name.substr(0, mark), "' is ", WithoutLayout(shape), ", which has no element ", index));
      return {};
    }
    const auto [known, is_new] = scope().names.try_emplace(path.Since(0));
    if (is_new) {
      const Attribute position = MakeAttribute(AttributeKey::kIndex, index, module_.arena());
      Instruction element(Opcode::kGetTupleElement, *shape.elements[static_cast<size_t>(index)], known->first,
                          module_.arena().Copy<Attribute>(std::span(&position, 1)));
      element.set_source_offset(name_offset + mark);
      known->second = scope().writer.Add(element, {value});
    }
    value = known->second;
  }
  return value;
}

void ComputationReader::ReadAttributes(Parts& parts) {
  while (scanner_.Consume(',')) {
    const size_t start = scanner_.NextOffset();
    const std::string_view name = scanner_.Word();
    if (name.empty()) scanner_.FailExpecting("an attribute");
    scanner_.Expect('=');
    const AttributeKey key = AttributeKeyOn(parts.wrapped_opcode, name);
    if (key != AttributeKey::kOther && Attributes(parts.attributes).Find(key) != nullptr) {
      scanner_.Fail(start, Concat("attribute '", name, "' is given twice"));
    } else if (parts.attributes.size() == kMaxAttributes) {
      scanner_.Fail(start, Concat("more attributes than the limit of ", kMaxAttributes));
    } else if (key == AttributeKey::kControlPredecessors) {
      scanner_.Expect('{');
      scanner_.ListUntil('}', [&] {
        if (AtShape(scanner_)) ReadShape(scanner_, module_);
        parts.control_predecessors.push_back(ReadReference("control predecessor"));
      });
    } else if (name == "literal") {  // The one value with a space in it: a shape, then a number.
      scanner_.AttributeValue();
      if (scanner_.Current() == ' ' && scanner_.Since(start).ends_with("[]")) scanner_.AttributeValue();
      parts.attributes.emplace_back(key, scanner_.Since(start));
    } else {
      parts.attributes.push_back(ReadAttribute(key, start));
    }
  }
}

Attribute ComputationReader::ReadAttribute(AttributeKey key, size_t start) {
  if (Syntax(key) == AttributeSyntax::kCallees) {
    absl::InlinedVector<int64_t, 4> callees;
    ReadCallees(key, callees);
    return MakeAttribute(key, callees, module_.arena());
  }
  values_.clear();
  ReadAttributeValue(scanner_, Syntax(key), values_);
  return {key, scanner_.Since(start), module_.arena().Copy<int64_t>(values_)};
}

void ComputationReader::ReadCallees(AttributeKey key, absl::InlinedVector<int64_t, 4>& callees) {
  if (!NamesSeveralCallees(key)) {
    callees.push_back(ReadCallee().index());
    return;
  }
  scanner_.Expect('{');
  scanner_.ListUntil('}', [&] { callees.push_back(ReadCallee().index()); });
}

ComputationId ComputationReader::ReadCallee() {
  const size_t start = scanner_.NextOffset();
  if (scanner_.Peek() == '{') {
    if (!EnterNesting()) return {};
    OpenScope();
    ReadBracedInstructions();
    --nesting_;
    return CloseScope(module_.arena().Copy(Concat("computation_at_", start)), start);
  }
  const std::string_view name = scanner_.Name();
  if (const auto found = computation_names_.find(name); found != computation_names_.end()) return found->second;
  if (name.empty()) scanner_.FailExpecting("the name of a computation");
  const std::string cycle = scanner_.failed() ? ""
                                              : DescribeCallCycle(module_.source()->text,
                                                                  first_computation_.value_or(0), current_name_, name);
  scanner_.Fail(start, cycle.empty() ? Concat("computation '", name, "' is not defined before this use")
                                     : Concat("computations cannot call themselves: ", cycle));
  return {};
}

}  // namespace hlofuse
