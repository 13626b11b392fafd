#include "hlofuse/hlo/element.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/verify/infer.h"

namespace hlofuse {
namespace {

bool Accepts(OperandTypes wanted, ElementType type) {
  switch (wanted) {
    case OperandTypes::kInexact:
      return IsFloating(type) || IsComplex(type);
    case OperandTypes::kReal:
      return IsFloating(type);
    case OperandTypes::kInteger:
      return IsInteger(type);
    case OperandTypes::kBits:
      return IsInteger(type) || type == ElementType::kPred;
    case OperandTypes::kAny:
      break;
  }
  return true;
}

Inferred InferBitcastConvert(const Shape& from, ElementType to) {
  const int from_bits = BitWidth(from.type);
  const int to_bits = BitWidth(to);
  if (IsComplex(from.type) != IsComplex(to) || (from_bits % to_bits != 0 && to_bits % from_bits != 0)) {
    return InvalidInput("the bits of ", Name(from.type), " cannot be read as ", Name(to));
  }
  Sketch result = Sketch::Array(to, from.dimensions);
  if (from_bits > to_bits) result.dimensions.push_back(from_bits / to_bits);
  if (from_bits < to_bits) {
    if (from.rank() == 0 || from.dimensions.back() != to_bits / from_bits) {
      return InvalidInput("to become ", Name(to), ", ", WithoutLayout(from), " needs a last dimension of ",
                          to_bits / from_bits);
    }
    result.dimensions.pop_back();
  }
  return result;
}

absl::Status CheckOperandsAgree(const Operation& op, const Shape& data) {
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const Shape& each = op.operand(i);
    const bool is_condition = op.opcode() == Opcode::kSelect && i == 0;
    if (is_condition && each.type != ElementType::kPred)
      return InvalidInput("its condition is ", Name(each.type), ", not pred");
    if (&each == &data) continue;
    const bool may_be_scalar = is_condition || (op.opcode() == Opcode::kClamp && i != 1);
    if (!SameDimensions(each.dimensions, data.dimensions) && !(may_be_scalar && each.rank() == 0)) {
      return InvalidInput("its operands differ in shape: ", WithoutLayout(data), " and ", WithoutLayout(each));
    }
    if (!is_condition && op.opcode() != Opcode::kStochasticConvert &&
        !SameTypeIgnoringPrecision(each.type, data.type)) {
      return InvalidInput("its operands differ in type: ", Name(data.type), " and ", Name(each.type));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Inferred InferElementwise(const Operation& op) {
  const Shape& data = op.operand(op.operands.size() == 3 ? 1 : 0);
  if (absl::Status status = CheckOperandsAgree(op, data); !status.ok()) return status;
  if (!Accepts(Info(op.opcode()).types, data.type)) return InvalidInput("it is not defined for ", Name(data.type));
  switch (op.opcode()) {
    case Opcode::kCompare:
    case Opcode::kIsFinite:
      return Sketch::Array(ElementType::kPred, data.dimensions);
    case Opcode::kAbs:
    case Opcode::kImag:
    case Opcode::kReal:
      return Sketch::Array(PartType(data.type), data.dimensions);
    case Opcode::kComplex:
      return Sketch::Array(data.type == ElementType::kF64 ? ElementType::kC128 : ElementType::kC64, data.dimensions);
    case Opcode::kBitcastConvert:
    case Opcode::kConvert:
    case Opcode::kStochasticConvert:
      if (op.declared == nullptr || !op.declared->is_array())
        return InvalidInput("it needs the array type to convert to");
      if (op.opcode() == Opcode::kBitcastConvert) return InferBitcastConvert(data, op.declared->type);
      return Sketch::Array(op.declared->type, data.dimensions);
    default:
      return Sketch::Of(data);
  }
}

}  // namespace hlofuse
