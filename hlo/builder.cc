#include "hlofuse/hlo/builder.h"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "hlofuse/hlo/computation_writer.h"
#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/parser.h"
#include "hlofuse/hlo/text/attribute_text.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/literal_reader.h"
#include "hlofuse/hlo/verifier.h"
#include "hlofuse/hlo/verify/shape_inference.h"

namespace hlofuse {
namespace {

// A name that the parser will take, whatever the caller's text.
std::string Identifier(std::string_view name) {
  std::string result(name);
  std::ranges::replace_if(result, [](char c) { return !Scanner::IsWordCharacter(c); }, '_');
  return result.empty() || result.front() < 'A' ? "_" + result : result;
}

constexpr int kIdMarkShift = kIdIndexBits<InstructionTag>;
constexpr uint32_t kIdMarkCount = (1U << (32 - kIdMarkShift)) - 1;  // Besides 0, which is no mark.
// Fusing can add a get-tuple-element for each instruction.
static_assert(2 * kMaxInstructions < (size_t{1} << kIdMarkShift));

uint32_t MarkOf(InstructionId id) { return std::bit_cast<uint32_t>(id) >> kIdMarkShift; }

std::vector<InstructionId> Unmarked(Builder::Operands ids) {
  std::vector<InstructionId> plain;
  for (const InstructionId each : ids) plain.emplace_back(each.index());
  return plain;
}

std::vector<InstructionId> Joined(Builder::Operands first, Builder::Operands rest) {
  std::vector<InstructionId> all(first.begin(), first.end());
  all.insert(all.end(), rest.begin(), rest.end());
  return all;
}

}  // namespace

struct Builder::State {
  struct Open {
    ComputationWriter writer;
    std::string_view name;
    uint32_t mark;
    size_t parameter_count = 0;
  };

  ComputationWriter& writer() { return open.back().writer; }
  bool Require(bool holds, std::string_view mistake) {
    if (!holds) status.Update(InvalidInput(mistake));
    return holds && status.ok();
  }
  bool RequireKnown(Operands ids) {
    for (const InstructionId id : status.ok() ? ids : Operands()) {
      const bool is_foreign = MarkOf(id) != 0 && MarkOf(id) != open.back().mark;
      if (!is_foreign && id.index() < writer().size()) continue;
      status.Update(InvalidInput("an instruction id does not belong to the open computation, '", open.back().name, "'",
                                 is_foreign ? ": it was made in another computation" : ""));
    }
    return status.ok();
  }
  // Marks come round again, but not while their computations are open.
  uint32_t NextMark() {
    do {
      last_mark = last_mark % kIdMarkCount + 1;
    } while (open.size() < kIdMarkCount && std::ranges::count(open, last_mark, &Open::mark) > 0);
    return last_mark;
  }
  bool RequireKnownKey(AttributeKey key) {
    return Require(static_cast<size_t>(key) < std::size(kAttributes), "there is no such attribute");
  }
  // Returns what was read, without a comment after it, which would swallow the rest of a printed line.
  std::string_view RequireAllRead(Scanner& scanner, std::string_view text) {
    const std::string_view read = scanner.Since(0);
    if (!scanner.AtEnd()) scanner.FailExpecting("the end");
    if (scanner.failed()) status.Update(InvalidInput("in '", text, "': ", scanner.error()));
    return read;
  }
  Attribute ReadAttribute(AttributeKey key, std::string_view name, std::string_view value) {
    Require(Syntax(key) != AttributeSyntax::kCallees && key != AttributeKey::kControlPredecessors &&
                name == Identifier(name),
            Concat("Attr cannot make '", name, "'"));
    Scanner scanner(value);
    std::vector<int64_t> values;
    ReadAttributeValue(scanner, Syntax(key), values);
    Arena& arena = module.arena();
    return {key, arena.Copy(Concat(name, "=", RequireAllRead(scanner, value))), arena.Copy<int64_t>(values)};
  }
  // The caller's shape may be another module's, and may not outlive the call.
  const Shape& Adopt(const Shape* shape) {
    if (!Require(shape != nullptr && !shape->text.empty(), "a shape was not made by a builder or a parser"))
      return module.TupleShape({});
    if (const Shape* own = module.FindShape(shape->text)) return *own;
    const absl::StatusOr<const Shape*> copy = ParseShape(std::string(shape->text), module, "shape");
    status.Update(copy.status());
    return copy.ok() ? **copy : module.TupleShape({});
  }
  ComputationId Close(InstructionId root) {
    if (!RequireKnown({root})) return {};
    const ComputationId id = module.Add(writer().Finish(open.back().name, InstructionId(root.index())));
    open.pop_back();
    return id;
  }

  Module module;
  std::vector<Open> open;
  uint32_t last_mark = 0;
  uint32_t next_origin = Instruction::kFirstBuiltOrigin;
  absl::Status status;
};

Builder::Builder(std::string_view module_name) : state_(std::make_unique<State>()) {
  state_->module.mutable_header().name = state_->module.arena().Copy(Identifier(module_name));
  BeginComputation("main");
}
Builder::Builder(Builder&&) noexcept = default;
Builder& Builder::operator=(Builder&&) noexcept = default;
Builder::~Builder() = default;

const Shape& Builder::Array(ElementType type, Integers dimensions, Integers minor_to_major) {
  if (!state_->Require(type < ElementType::kTuple, "an array's elements cannot be tuples or buffers"))
    return TupleShape({});
  const absl::StatusOr<const Shape*> shape = state_->module.ArrayShape({type, dimensions, minor_to_major});
  state_->status.Update(shape.status());
  return shape.ok() ? **shape : TupleShape({});
}

const Shape& Builder::TupleShape(absl::Span<const Shape* const> elements) {
  std::vector<const Shape*> own;
  for (const Shape* each : elements) own.push_back(&state_->Adopt(each));
  state_->status.Update(CheckTupleLimits(own));
  return state_->status.ok() ? state_->module.TupleShape(own) : state_->module.TupleShape({});
}

const Shape& Builder::ShapeOf(InstructionId id) {
  return state_->RequireKnown({id}) ? state_->writer()[id].shape() : TupleShape({});
}

void Builder::BeginComputation(std::string_view name) {
  state_->open.push_back(
      {ComputationWriter(state_->module), state_->module.FreshName(Identifier(name)), state_->NextMark()});
}

ComputationId Builder::EndComputation(InstructionId root) {
  return state_->Require(state_->open.size() > 1, "EndComputation without BeginComputation") ? state_->Close(root)
                                                                                             : ComputationId();
}

InstructionId Builder::Add(Opcode opcode, const Shape* shape, Operands operands, absl::Span<const Attribute> attributes,
                           Operands control_predecessors) {
  Module& module = state_->module;
  if (!state_->RequireKnown(operands) || !state_->RequireKnown(control_predecessors) ||
      !state_->Require(static_cast<size_t>(opcode) < std::size(kOpcodes), "there is no such opcode") ||
      !state_->Require(attributes.size() <= kMaxAttributes, "too many attributes")) {
    return {};
  }
  Instruction instruction(opcode, shape != nullptr ? state_->Adopt(shape) : TupleShape({}),
                          module.FreshName(Name(opcode)));
  std::vector<Attribute> own;
  for (const Attribute& each : attributes) {
    const Attribute read = Reread(each, instruction);
    state_->Require(read.key() == AttributeKey::kOther || Attributes(own).Find(read.key()) == nullptr,
                    "an attribute is given twice");
    own.push_back(read);
  }
  if (!state_->status.ok()) return {};
  instruction.set_attributes(module.arena().Copy<Attribute>(own));
  if (opcode == Opcode::kParameter) instruction.set_parameter_number(state_->open.back().parameter_count++);
  if (shape == nullptr) {
    const absl::StatusOr<const Shape*> inferred = InferShape(state_->writer(), instruction, operands);
    if (!inferred.ok()) {
      state_->status.Update(InvalidInput("no shape for '", instruction.name(), "': ", inferred.status().message()));
      return {};
    }
    instruction.set_shape(**inferred);
  }
  if (state_->writer().size() == kMaxInstructions) {
    state_->status = InvalidInput("the module has more instructions than the limit of ", kMaxInstructions);
    return {};
  }
  instruction.set_origin(state_->next_origin++);
  const InstructionId id = state_->writer().Add(instruction, Unmarked(operands), Unmarked(control_predecessors));
  return InstructionId(id.index() | state_->open.back().mark << kIdMarkShift);
}

// Anyone can construct an Attribute, so only its text is believed, and only for the length of the call.
Attribute Builder::Reread(const Attribute& attribute, const Instruction& owner) {
  const AttributeKey key = attribute.key();
  if (!state_->RequireKnownKey(key)) return attribute;
  if (Syntax(key) == AttributeSyntax::kCallees) {
    std::vector<ComputationId> callees;
    for (const int64_t each : attribute.values()) callees.emplace_back(static_cast<size_t>(each));
    return Callees(key, callees);
  }
  if (key != AttributeKey::kConstantValue)
    return state_->ReadAttribute(AttributeKeyOn(owner.opcode(), attribute.name()), attribute.name(),
                                 attribute.value_text());
  state_->Require(owner.opcode() == Opcode::kConstant, "only a constant has a value");
  Scanner scanner(attribute.text());
  ReadLiteral(scanner, owner.shape());
  return {key, state_->module.arena().Copy(state_->RequireAllRead(scanner, attribute.text()))};
}

Attribute Builder::Attr(std::string_view name, std::string_view value) {
  const AttributeKey key = AttributeKeyNamed(name);
  Scanner scanner(value);
  std::vector<int64_t> values;
  ReadAttributeValue(scanner, Syntax(key), values);
  // The name may have another syntax on the op that gets it. Add knows that op, and reads the value again.
  return state_->ReadAttribute(scanner.failed() ? AttributeKey::kOther : key, name, value);
}

Attribute Builder::Callees(AttributeKey key, absl::Span<const ComputationId> callees) {
  if (!state_->RequireKnownKey(key)) return Typed(key, {});
  state_->Require(Syntax(key) == AttributeSyntax::kCallees && (callees.size() == 1 || NamesSeveralCallees(key)),
                  Concat("'", Name(key), "' does not take these computations"));
  std::vector<int64_t> values;
  for (const ComputationId each : callees) {
    state_->Require(each.index() < state_->module.computation_id_count(), "a computation id is not of this module");
    values.push_back(each.index());
  }
  return Typed(key, values);
}

Attribute Builder::Typed(AttributeKey key, Integers values) {
  return state_->status.ok() ? MakeAttribute(key, values, state_->module.arena()) : Attribute(AttributeKey::kOther, "");
}

InstructionId Builder::Parameter(const Shape& shape) { return Add(Opcode::kParameter, &shape, {}); }

InstructionId Builder::Constant(const Shape& shape, std::string_view literal) {
  return Add(Opcode::kConstant, &shape, {}, {Attribute(AttributeKey::kConstantValue, literal)});
}

InstructionId Builder::Elementwise(Opcode opcode, Operands operands) { return Add(opcode, nullptr, operands); }

InstructionId Builder::Compare(ComparisonDirection direction, InstructionId left, InstructionId right) {
  state_->Require(direction <= ComparisonDirection::kLt, "there is no such direction");
  return Add(Opcode::kCompare, nullptr, {left, right},
             {Typed(AttributeKey::kDirection, {static_cast<int64_t>(direction)})});
}

InstructionId Builder::Convert(InstructionId operand, ElementType type) {
  const Shape& from = ShapeOf(operand);
  return Add(Opcode::kConvert, &Array(type, from.dimensions, from.minor_to_major), {operand});
}

InstructionId Builder::Iota(const Shape& shape, int64_t dimension) {
  return Add(Opcode::kIota, &shape, {}, {Typed(AttributeKey::kIotaDimension, {dimension})});
}

InstructionId Builder::Bitcast(InstructionId operand, const Shape& shape) {
  return Add(Opcode::kBitcast, &shape, {operand});
}

InstructionId Builder::Reshape(InstructionId operand, Integers sizes) {
  return Add(Opcode::kReshape, &Array(ShapeOf(operand).type, sizes), {operand});
}

InstructionId Builder::Broadcast(InstructionId operand, Integers sizes, Integers dimensions) {
  return Add(Opcode::kBroadcast, &Array(ShapeOf(operand).type, sizes), {operand},
             {Typed(AttributeKey::kDimensions, dimensions)});
}

InstructionId Builder::Transpose(InstructionId operand, Integers permutation) {
  return Add(Opcode::kTranspose, nullptr, {operand}, {Typed(AttributeKey::kDimensions, permutation)});
}

InstructionId Builder::Concatenate(Operands operands, int64_t dimension) {
  return Add(Opcode::kConcatenate, nullptr, operands, {Typed(AttributeKey::kDimensions, {dimension})});
}

InstructionId Builder::Slice(InstructionId operand, absl::Span<const SliceRange> ranges) {
  std::vector<int64_t> values;
  for (const SliceRange& each : ranges) values.insert(values.end(), {each.start, each.limit, each.stride});
  return Add(Opcode::kSlice, nullptr, {operand}, {Typed(AttributeKey::kSlice, values)});
}

InstructionId Builder::Pad(InstructionId operand, InstructionId value, absl::Span<const Padding> padding) {
  std::vector<int64_t> values;
  for (const Padding& each : padding) values.insert(values.end(), {each.low, each.high, each.interior});
  state_->Require(!padding.empty(), "a scalar cannot be padded");
  return Add(Opcode::kPad, nullptr, {operand, value}, {Typed(AttributeKey::kPadding, values)});
}

InstructionId Builder::DynamicSlice(InstructionId operand, Operands starts, Integers sizes) {
  return Add(Opcode::kDynamicSlice, nullptr, Joined({operand}, starts),
             {Typed(AttributeKey::kDynamicSliceSizes, sizes)});
}

InstructionId Builder::DynamicUpdateSlice(InstructionId operand, InstructionId update, Operands starts) {
  return Add(Opcode::kDynamicUpdateSlice, nullptr, Joined({operand, update}, starts));
}

InstructionId Builder::Reduce(InstructionId operand, InstructionId initial, Integers dimensions,
                              ComputationId combiner) {
  return Add(Opcode::kReduce, nullptr, {operand, initial},
             {Typed(AttributeKey::kDimensions, dimensions), Callees(AttributeKey::kToApply, {combiner})});
}

InstructionId Builder::Dot(InstructionId left, InstructionId right, Integers left_contracting,
                           Integers right_contracting, Integers left_batch, Integers right_batch) {
  using enum AttributeKey;
  return Add(Opcode::kDot, nullptr, {left, right},
             {Typed(kLhsBatchDims, left_batch), Typed(kLhsContractingDims, left_contracting),
              Typed(kRhsBatchDims, right_batch), Typed(kRhsContractingDims, right_contracting)});
}

InstructionId Builder::Tuple(Operands elements) { return Add(Opcode::kTuple, nullptr, elements); }

InstructionId Builder::GetTupleElement(InstructionId tuple, int64_t index) {
  return Add(Opcode::kGetTupleElement, nullptr, {tuple}, {Typed(AttributeKey::kIndex, {index})});
}

InstructionId Builder::Opaque(const Shape& shape, Operands operands) {
  return Add(Opcode::kCustomCall, &shape, operands,
             {Attr("custom_call_target", "\"hlofuse.opaque\""), Typed(AttributeKey::kCustomCallHasSideEffect, {1})});
}

absl::StatusOr<Module> Builder::Build(InstructionId root) && {
  if (state_->Require(state_->open.size() == 1, "Build with a computation still open")) {
    state_->module.set_entry(state_->Close(root));
  }
  if (state_->status.ok()) state_->status = Verify(state_->module);
  if (!state_->status.ok()) return state_->status;
  state_->module.RememberBuiltIds();
  state_->status = InvalidInput("the module has already been built");
  return std::exchange(state_->module, Module());
}

}  // namespace hlofuse
