#include "hlofuse/hlo/interpreter.h"

#include <utility>

#include "hlofuse/hlo/branches.h"
#include "hlofuse/hlo/dot_dimensions.h"
#include "hlofuse/hlo/instruction_view.h"
#include "hlofuse/hlo/interpreter/array_ops.h"
#include "hlofuse/hlo/interpreter/scalar_ops.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/sort.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/tuple_leaves.h"

namespace hlofuse {
namespace {

constexpr int kMaxInterpretedDepth = 200;  // Of calls, since each is a few frames on the stack.

// The first failure is kept. After it, calls return arrays of the right sizes that mean nothing.
class Interpreter {
 public:
  explicit Interpreter(const Module& module) : module_(module) {}

  const absl::Status& status() const { return status_; }

  Arrays Run(ComputationId id, std::span<const Array> arguments) {
    const Computation& computation = module_[id];
    if (depth_ == kMaxInterpretedDepth) return Fail(computation[computation.root], "is nested too deeply");
    ++depth_;
    IdVector<InstructionId, Arrays> values(computation.size());
    for (const InstructionId each : computation.parameters) {
      const size_t count = ArrayShapes(computation[each].shape()).size();
      values[each].assign(arguments.begin(), arguments.begin() + static_cast<ptrdiff_t>(count));
      arguments = arguments.subspan(count);
    }
    for (const InstructionId each : computation.ids()) {
      if (computation[each].opcode() == Opcode::kParameter) continue;
      std::vector<const Array*> operands;
      for (const InstructionId operand : computation[each].operands()) {
        for (const Array& array : values[operand]) operands.push_back(&array);
      }
      values[each] = Evaluate({module_, {id, each}}, operands);
    }
    --depth_;
    return std::move(values[computation.root]);
  }

 private:
  static Arrays Copies(OperandArrays operands) {
    Arrays copies;
    for (const Array* each : operands) copies.push_back(*each);
    return copies;
  }

  Arrays Fail(const Instruction& instruction, std::string_view problem) {
    status_.Update(absl::UnimplementedError(Concat("cannot interpret '", instruction.name(), "', which ", problem)));
    Arrays zeros;
    for (const Shape* each : ArrayShapes(instruction.shape()))
      zeros.push_back({each, std::vector<Element>(static_cast<size_t>(each->element_count))});
    return zeros;
  }

  std::vector<Element> Call(ComputationId id, std::span<const Element> scalars) {
    Arrays arguments;
    for (const InstructionId each : module_[id].parameters)
      arguments.push_back({&module_[id][each].shape(), {scalars[arguments.size()]}});
    std::vector<Element> results;
    for (const Array& each : Run(id, arguments)) results.push_back(each.elements.front());
    return results;
  }

  Arrays Evaluate(InstructionView op, OperandArrays operands) {
    const auto apply = [&](std::span<const Element> scalars) { return Call(op->to_apply(), scalars); };
    const Opcode opcode = op->opcode();
    if ((opcode == Opcode::kGather || opcode == Opcode::kScatter) && (operands.size() > 3 || !HasSimpleWindows(op)))
      return Fail(*op, "is not simplified");
    switch (opcode) {
      case Opcode::kConstant:
        return Constant(*op);
      case Opcode::kTuple:
      case Opcode::kOptimizationBarrier:
        return Copies(operands);
      case Opcode::kGetTupleElement:
        return Copies(operands.subspan(FirstArrayOfElement(op.operand_shape(0), op->tuple_index()),
                                       ArrayShapes(op->shape()).size()));
      case Opcode::kCall:
        return Run(op->to_apply(), Copies(operands));
      case Opcode::kFusion:
        return Run(op->fused_computation(), Copies(operands));
      case Opcode::kWhile:
        return While(*op, Copies(operands));
      case Opcode::kConditional:
        return Conditional(op, operands);
      case Opcode::kReduce:
      case Opcode::kReduceWindow:
        return ReduceElements(*op, operands, apply);
      case Opcode::kDot:
        if (!DotDimensions::Of(*op).Fit(op.operand_shape(0), op.operand_shape(1), op->shape()))
          return Fail(*op, "has dimensions that do not fit");
        return {DotElements(*op, operands)};
      case Opcode::kSort:
        if (!IsWellFormedSort(op)) return Fail(*op, "does not fit its operands");
        return SortElements(*op, operands, apply);
      case Opcode::kScatter:
        return {ScatterElements(*op, operands, apply)};
      default:
        if (Category(opcode) == OpCategory::kIndexing || opcode == Opcode::kBitcastConvert)
          return {MoveElements(*op, operands)};
        if (Category(opcode) != OpCategory::kElementwise) return Fail(*op, Concat("is a ", Name(opcode)));
        return op->shape().is_tuple() ? Copies(operands) : Elementwise(*op, operands);
    }
  }

  Arrays Constant(const Instruction& op) {
    if (op.is_elided_constant() || !op.shape().is_array()) return Fail(op, "is a tuple or an elided constant");
    std::vector<Element> elements = ConstantElements(op);
    elements.resize(static_cast<size_t>(op.shape().element_count), elements.empty() ? Element() : elements.front());
    return {{&op.shape(), std::move(elements)}};
  }

  Arrays While(const Instruction& op, Arrays state) {
    while (Run(op.attributes().Callee(AttributeKey::kCondition), state).front().elements.front().bits != 0 &&
           status_.ok()) {
      state = Run(op.attributes().Callee(AttributeKey::kBody), state);
    }
    return state;
  }

  // An index that is out of range takes the last branch.
  Arrays Conditional(InstructionView op, OperandArrays operands) {
    const auto branches = Branches(*op);
    const uint64_t selector = operands.front()->elements.front().bits;
    const bool is_binary = operands.front()->shape->type == ElementType::kPred;
    const size_t chosen = is_binary ? (selector != 0 ? 0 : 1) : std::min<uint64_t>(selector, branches.size() - 1);
    for (size_t at = 0; at <= chosen; ++at) operands = operands.subspan(ArrayShapes(op.operand_shape(at)).size());
    return Run(branches[chosen], Copies(operands.first(ArrayShapes(op.operand_shape(chosen + 1)).size())));
  }

  Arrays Elementwise(const Instruction& op, OperandArrays operands) {
    Array result{&op.shape(), {}};
    std::vector<Element> scalars(operands.size());
    for (size_t at = 0; at < static_cast<size_t>(op.shape().element_count); ++at) {
      for (size_t i = 0; i < operands.size(); ++i)
        scalars[i] = operands[i]->elements[operands[i]->shape->rank() == 0 ? 0 : at];
      const std::optional<Element> element = op.opcode() == Opcode::kMap
                                                 ? Call(op.to_apply(), scalars).front()
                                                 : ApplyElementwise(op, operands.back()->shape->type, scalars);
      if (!element) return Fail(op, Concat("is not defined on ", Name(operands.back()->shape->type)));
      result.elements.push_back(*element);
    }
    return {std::move(result)};
  }

  const Module& module_;
  absl::Status status_;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<Arrays> Interpret(const Module& module, ComputationId computation, std::span<const Array> arguments) {
  size_t count = 0;
  for (const InstructionId parameter : module[computation].parameters) {
    for (const Shape* each : ArrayShapes(module[computation][parameter].shape())) {
      if (count == arguments.size() || !Compatible(*arguments[count].shape, *each) ||
          std::ssize(arguments[count].elements) != each->element_count) {
        return InvalidInput("argument ", count, " should be an array of shape ", WithoutLayout(*each));
      }
      ++count;
    }
  }
  if (count != arguments.size())
    return InvalidInput("there are ", arguments.size(), " arguments for ", count, " arrays");
  Interpreter interpreter(module);
  Arrays results = interpreter.Run(computation, arguments);
  if (!interpreter.status().ok()) return interpreter.status();
  return results;
}

}  // namespace hlofuse
