#include "hlofuse/hlo/verify/shape_inference.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"

#include "hlofuse/hlo/limits.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verify/infer.h"

namespace hlofuse {
namespace {

using RequiredKeys = absl::InlinedVector<AttributeKey, 6>;

RequiredKeys RequiredAttributes(Opcode opcode) {
  using enum AttributeKey;
  switch (opcode) {
    case Opcode::kConcatenate:
    case Opcode::kReverse:
    case Opcode::kTranspose:
      return {kDimensions};
    case Opcode::kReduce:
    case Opcode::kSort:
      return {kDimensions, kToApply};
    case Opcode::kAllReduce:
    case Opcode::kCall:
    case Opcode::kMap:
    case Opcode::kReduceScatter:
    case Opcode::kReduceWindow:
      return {kToApply};
    case Opcode::kCompare:
      return {kDirection};
    case Opcode::kConstant:
      return {kConstantValue};
    case Opcode::kCustomCall:
      return {kCustomCallTarget};
    case Opcode::kDynamicSlice:
      return {kDynamicSliceSizes};
    case Opcode::kFusion:
      return {kKind, kCalls};
    case Opcode::kGather:
      return {kOffsetDims, kCollapsedSliceDims, kStartIndexMap, kIndexVectorDim, kSliceSizes};
    case Opcode::kGetTupleElement:
      return {kIndex};
    case Opcode::kIota:
      return {kIotaDimension};
    case Opcode::kPad:
      return {kPadding};
    case Opcode::kReducePrecision:
      return {kExponentBits, kMantissaBits};
    case Opcode::kScatter:
      return {kUpdateWindowDims, kInsertedWindowDims, kScatterDimsToOperandDims, kIndexVectorDim, kToApply};
    case Opcode::kSlice:
      return {kSlice};
    case Opcode::kWhile:
      return {kCondition, kBody};
    default:
      return {};
  }
}

absl::Status CheckForm(const Operation& op) {
  const OpcodeInfo& info = Info(op.opcode());
  if (info.arity != kVariadic && op.operands.size() != static_cast<size_t>(info.arity)) {
    return InvalidInput("it takes ", info.arity, info.arity == 1 ? " operand" : " operands", ", not ",
                        op.operands.size());
  }
  for (const AttributeKey key : RequiredAttributes(op.opcode())) {
    if (op.attributes().Find(key) != nullptr) continue;
    const Attribute* unknown = op.attributes().Find(AttributeKey::kOther);
    return InvalidInput("it needs ", key == AttributeKey::kConstantValue ? "a value" : Concat("'", Name(key), "'"),
                        unknown == nullptr ? "" : Concat("; is '", unknown->name(), "' a misspelling?"));
  }
  const bool takes_arrays = info.category == OpCategory::kElementwise || info.category == OpCategory::kIndexing;
  if (!takes_arrays || op.opcode() == Opcode::kCopy || op.opcode() == Opcode::kBitcast) return absl::OkStatus();
  if (op.operands.empty() && op.opcode() != Opcode::kIota) return InvalidInput("it has no operands");
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (!op.operand(i).is_array()) return InvalidInput("operand ", i, " is ", op.operand(i).text, ", not an array");
  }
  return absl::OkStatus();
}

Inferred Infer(const Operation& op) {
  if (absl::Status status = CheckForm(op); !status.ok()) return status;
  switch (op.opcode()) {
    case Opcode::kTuple: {
      Sketch tuple;
      tuple.elements.reserve(op.operands.size());
      for (size_t i = 0; i < op.operands.size(); ++i) tuple.elements.push_back(Sketch::Of(op.operand(i)));
      return tuple;
    }
    case Opcode::kGetTupleElement:
      if (!op.operand(0).is_tuple() || op.instruction.tuple_index() >= op.operand(0).elements.size()) {
        return InvalidInput("its operand ", WithoutLayout(op.operand(0)), " has no element ",
                            op.attributes().Integer(AttributeKey::kIndex));
      }
      return Sketch::Of(*op.operand(0).elements[op.instruction.tuple_index()]);
    case Opcode::kAddDependency:
    case Opcode::kCopy:
    case Opcode::kDomain:
    case Opcode::kOptimizationBarrier:
      return Sketch::Of(op.operand(0));
    case Opcode::kAfterAll:
      return Sketch::Array(ElementType::kToken, {});
    case Opcode::kMap:
      return InferMap(op);
    default:
      break;
  }
  switch (Category(op.opcode())) {
    case OpCategory::kElementwise:
      return InferElementwise(op);
    case OpCategory::kIndexing:
      return InferIndexing(op);
    case OpCategory::kControl:
      return InferControlFlow(op);
    default:
      return op.declared == nullptr ? InferUnfusible(op) : Sketch::Of(*op.declared);
  }
}

enum class Precision : uint8_t { kExact, kMayDiffer };

bool Matches(const Sketch& sketch, const Shape& shape, Precision precision) {
  const auto same_type = [&](ElementType type) {
    return precision == Precision::kExact ? type == shape.type : SameTypeIgnoringPrecision(type, shape.type);
  };
  if (const Shape* whole = sketch.whole) {
    return whole == &shape || (same_type(whole->type) && SameDimensions(whole->dimensions, shape.dimensions) &&
                               std::ranges::equal(whole->elements, shape.elements, [&](const Shape* a, const Shape* b) {
                                 return Matches(Sketch::Of(*a), *b, precision);
                               }));
  }
  return same_type(sketch.type) && SameDimensions(sketch.dimensions, shape.dimensions) &&
         std::ranges::equal(sketch.elements, shape.elements,
                            [&](const Sketch& a, const Shape* b) { return Matches(a, *b, precision); });
}

std::string Describe(const Sketch& sketch) {
  if (sketch.whole != nullptr) return WithoutLayout(*sketch.whole);
  if (sketch.type != ElementType::kTuple)
    return Concat(Name(sketch.type), "[", absl::StrJoin(sketch.dimensions, ","), "]");
  return Concat(
      "(", absl::StrJoin(sketch.elements, ", ", [](std::string* out, const Sketch& each) { *out += Describe(each); }),
      ")");
}

int NestingDepth(const Shape& shape) {
  int deepest = 0;
  for (const Shape* element : shape.elements) deepest = std::max(deepest, 1 + NestingDepth(*element));
  return deepest;
}

absl::StatusOr<const Shape*> Intern(const Sketch& sketch, Module& module) {
  if (sketch.whole != nullptr) return sketch.whole;
  if (sketch.type != ElementType::kTuple) {
    ArraySpec spec{.type = sketch.type, .dimensions = sketch.dimensions};
    for (size_t d = 0; d < std::min<size_t>(spec.dimensions.size(), kMaxRank); ++d) {
      if (spec.dimensions[d] == kUnboundedSize) spec.dynamic_dimensions |= uint64_t{1} << d;
    }
    return module.ArrayShape(spec);
  }
  std::vector<const Shape*> elements;
  for (const Sketch& each : sketch.elements) {
    const absl::StatusOr<const Shape*> element = Intern(each, module);
    if (!element.ok()) return element;
    elements.push_back(*element);
  }
  if (absl::Status status = CheckTupleLimits(elements); !status.ok()) return status;
  return &module.TupleShape(elements);
}

}  // namespace

absl::Status CheckTupleLimits(std::span<const Shape* const> elements) {
  int64_t parts = 1;
  for (const Shape* each : elements) {
    parts += SubshapeCount(*each);
    if (parts > kMaxInferredSubshapes || NestingDepth(*each) >= kMaxTextNesting) {
      return InvalidInput("the tuple would be over the limit of ", kMaxInferredSubshapes, " parts or ", kMaxTextNesting,
                          " levels");
    }
  }
  return absl::OkStatus();
}

std::string Braced(std::span<const int64_t> list) { return Concat("{", absl::StrJoin(list, ","), "}"); }

absl::StatusOr<const Shape*> InferShape(const ComputationWriter& writer, const Instruction& instruction,
                                        std::span<const InstructionId> operands) {
  const Inferred sketch = Infer({writer.module(), writer.view(), instruction, operands, nullptr});
  if (!sketch.ok()) return sketch.status();
  return Intern(*sketch, writer.module());
}

absl::Status CheckShape(const Module& module, const Computation& computation, const Instruction& instruction) {
  const Inferred sketch = Infer({module, computation, instruction, instruction.operands(), &instruction.shape()});
  if (!sketch.ok()) return sketch.status();
  const OpCategory category = Category(instruction.opcode());
  const bool computes = category == OpCategory::kElementwise || category == OpCategory::kIndexing;
  if (Matches(*sketch, instruction.shape(), computes ? Precision::kMayDiffer : Precision::kExact))
    return absl::OkStatus();
  return InvalidInput("it is declared ", WithoutLayout(instruction.shape()), ", but its operands give ",
                      Describe(*sketch));
}

}  // namespace hlofuse
