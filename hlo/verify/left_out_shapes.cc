#include "hlofuse/hlo/verify/left_out_shapes.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "hlofuse/hlo/float_format.h"
#include "hlofuse/hlo/verify/infer.h"
#include "hlofuse/hlo/verify/shape_inference.h"

namespace hlofuse {
namespace {

// XLA ranks floats by their range first, so bf16 is above f16.
std::tuple<bool, int, int, int, bool> PrecisionRank(ElementType type) {
  const bool is_signed = Family(type) == TypeFamily::kSigned;
  if (IsInteger(type) || type == ElementType::kPred) return {false, -1, -1, BitWidth(type), is_signed};
  if (!IsNarrowFloat(type)) return {IsComplex(type), 1 << 10, 0, BitWidth(type), false};
  const FloatFormat format = FormatOf(type);
  const int largest_exponent = static_cast<int>(format.largest_finite() >> format.mantissa_bits) - format.bias;
  return {false, largest_exponent, format.mantissa_bits, BitWidth(type), false};
}

ElementType TypeOf(const Operation& op, size_t result, ElementType inferred) {
  const Opcode opcode = op.opcode();
  if (opcode == Opcode::kReduceWindow) return op.operand(op.operands.size() / 2 + result).type;
  const bool is_binary = Category(opcode) == OpCategory::kElementwise && Info(opcode).arity == 2;
  const bool mixes = (is_binary && opcode != Opcode::kCompare && opcode != Opcode::kComplex) ||
                     opcode == Opcode::kSelect || opcode == Opcode::kConcatenate || opcode == Opcode::kPad ||
                     opcode == Opcode::kDot;
  for (size_t at = opcode == Opcode::kSelect ? 1 : 0; mixes && at < op.operands.size(); ++at)
    inferred = std::ranges::max(inferred, op.operand(at).type, {}, PrecisionRank);
  return inferred;
}

// The dimensions of `shape` that are in neither list.
DimensionList DimensionsBesides(const Shape& shape, std::span<const int64_t> some, std::span<const int64_t> more = {}) {
  DimensionList rest;
  for (int64_t d = 0; d < std::ssize(shape.dimensions); ++d) {
    if (std::ranges::count(some, d) + std::ranges::count(more, d) == 0) rest.push_back(d);
  }
  return rest;
}

// Collects which of a result's dimensions are dynamic, in their order.
class DynamicDimensions {
 public:
  void Append(bool is_dynamic) { bits_ |= static_cast<uint64_t>(is_dynamic) << count_++; }
  DynamicDimensions& Append(const Shape& from, std::span<const int64_t> dimensions) {
    for (const int64_t each : dimensions) Append(Has(from, each));
    return *this;
  }
  uint64_t bits() const { return bits_; }

  static bool Has(const Shape& shape, int64_t dimension) { return (shape.dynamic_dimensions >> dimension & 1) != 0; }

 private:
  uint64_t bits_ = 0;
  size_t count_ = 0;
};

uint64_t DynamicDimensionsOfGather(const Operation& op) {
  using enum AttributeKey;
  const Attributes attributes = op.attributes();
  const DimensionList window =
      DimensionsBesides(op.operand(0), attributes.List(kCollapsedSliceDims), attributes.List(kOperandBatchingDims));
  const DimensionList batch = DimensionsBesides(op.operand(1), attributes.List(kIndexVectorDim));
  const DimensionSet offsets(attributes.List(kOffsetDims));
  DynamicDimensions result;
  for (size_t in_window = 0, in_batch = 0; in_window + in_batch < window.size() + batch.size();) {
    if (offsets.contains(in_window + in_batch)) {
      const int64_t d = window[in_window++];
      const bool is_whole = attributes.List(kSliceSizes)[static_cast<size_t>(d)] == op.operand(0).size_of(d);
      result.Append(is_whole && DynamicDimensions::Has(op.operand(0), d));
    } else {
      result.Append(DynamicDimensions::Has(op.operand(1), batch[in_batch++]));
    }
  }
  return result.bits();
}

uint64_t DynamicDimensionsOf(const Operation& op) {
  using enum AttributeKey;
  const Shape& first = op.operand(0);
  const auto list = [&](AttributeKey key) { return op.attributes().List(key); };
  switch (op.opcode()) {
    case Opcode::kTranspose:
      return DynamicDimensions().Append(first, list(kDimensions)).bits();
    case Opcode::kReduce:
      return DynamicDimensions().Append(first, DimensionsBesides(first, list(kDimensions))).bits();
    case Opcode::kDot:
      return DynamicDimensions()
          .Append(first, list(kLhsBatchDims))
          .Append(first, DimensionsBesides(first, list(kLhsBatchDims), list(kLhsContractingDims)))
          .Append(op.operand(1), DimensionsBesides(op.operand(1), list(kRhsBatchDims), list(kRhsContractingDims)))
          .bits();
    case Opcode::kGather:
      return DynamicDimensionsOfGather(op);
    case Opcode::kMap:
    case Opcode::kReduceWindow:
      return first.dynamic_dimensions;
    default:
      uint64_t any = 0;
      for (size_t at = 0; at < op.operands.size(); ++at) any |= op.operand(at).dynamic_dimensions;
      return any;
  }
}

// The operand whose layout the result takes, or null for a row-major result.
const Shape* LayoutSource(const Operation& op) {
  if (op.opcode() == Opcode::kSelect && op.operand(0).rank() == 0) return &op.operand(1);
  const bool is_elementwise = Category(op.opcode()) == OpCategory::kElementwise && op.opcode() != Opcode::kMap;
  return is_elementwise || op.opcode() == Opcode::kTranspose ? &op.operand(0) : nullptr;
}

absl::StatusOr<const Shape*> CompleteArray(const Operation& op, size_t result, const Shape& inferred, Module& module) {
  const ElementType type = TypeOf(op, result, inferred.type);
  DimensionList order;
  std::string details;
  if (const Shape* source = LayoutSource(op)) {
    order.assign(source->minor_to_major.begin(), source->minor_to_major.end());
    details = source->layout_details;
    const size_t packing = BitWidth(type) < 8 ? std::string::npos : details.find("E(");
    if (packing != std::string::npos) details.erase(packing, details.find(')', packing) + 1 - packing);
  }
  // A transpose gets the layout in which it moves no data.
  if (op.opcode() == Opcode::kTranspose) {
    const std::span<const int64_t> permutation = op.instruction.dimensions();
    for (int64_t& each : order) each = std::ranges::find(permutation, each) - permutation.begin();
  }
  return module.ArrayShape(
      {type, inferred.dimensions, order, inferred.dynamic_dimensions | DynamicDimensionsOf(op), details});
}

// The others repeat the shape of an operand or a callee, or need a shape in XLA.
bool MakesNewShape(Opcode opcode) {
  using enum Opcode;
  constexpr Opcode kOthers[] = {kConcatenate, kDot, kGather, kPad, kReduce, kReduceWindow, kTranspose};
  return (Category(opcode) == OpCategory::kElementwise && opcode != kCopy && opcode != kClamp) ||
         std::ranges::count(kOthers, opcode) > 0;
}

}  // namespace

absl::StatusOr<const Shape*> InferLeftOutShape(const ComputationWriter& writer, const Instruction& instruction,
                                               std::span<const InstructionId> operands) {
  const absl::StatusOr<const Shape*> inferred = InferShape(writer, instruction, operands);
  if (!inferred.ok() || !MakesNewShape(instruction.opcode())) return inferred;
  const Computation computation = writer.view();
  const Operation op{writer.module(), computation, instruction, operands, nullptr};
  if (!(*inferred)->is_tuple()) return CompleteArray(op, 0, **inferred, writer.module());
  std::vector<const Shape*> elements;
  for (const Shape* each : (*inferred)->elements) {
    const absl::StatusOr<const Shape*> element = CompleteArray(op, elements.size(), *each, writer.module());
    if (!element.ok()) return element;
    elements.push_back(*element);
  }
  return &writer.module().TupleShape(elements);
}

}  // namespace hlofuse
