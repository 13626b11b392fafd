#include "hlofuse/emitters/element/evaluator.h"

#include <algorithm>

#include "llvm/IR/Module.h"

#include "hlofuse/emitters/element/scalar_ops.h"
#include "hlofuse/emitters/ir/memory.h"
#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/emitters/packing.h"

namespace hlofuse::emit {
namespace {

DimensionList SizesInMemory(const Shape& shape) {
  DimensionList sizes;
  for (const int64_t each : shape.minor_to_major | std::views::reverse) sizes.push_back(shape.size_of(each));
  return sizes;
}

}  // namespace

Index OffsetIn(Code& code, const Shape& shape, const Indices& coordinates) {
  Indices in_memory;
  for (size_t at = shape.rank(); at-- > 0;) in_memory.push_back(coordinates[shape.dimension_at(at)]);
  return code.OffsetOf(in_memory, SizesInMemory(shape));
}

Indices CoordinatesIn(Code& code, const Shape& shape, Index offset) {
  const Indices in_memory = code.CoordinatesOf(offset, SizesInMemory(shape));
  Indices coordinates(shape.rank());
  for (size_t at = 0; at < shape.rank(); ++at) coordinates[shape.dimension_at(at)] = in_memory[shape.rank() - 1 - at];
  return coordinates;
}

void ForEachCondition(std::span<const Condition> conditions,
                      absl::FunctionRef<void(const Condition&, const Lanes&)> visit) {
  for (size_t first = 0; first < conditions.size(); ++first) {
    if (conditions[first].is_never || std::ranges::count(conditions.first(first), conditions[first]) > 0) continue;
    Lanes lanes;
    for (size_t lane = first; lane < conditions.size(); ++lane) {
      if (conditions[lane] == conditions[first]) lanes.push_back(lane);
    }
    visit(conditions[first], lanes);
  }
}

void Evaluator::Provide(OpId id, Offsets offsets, std::span<Value* const> values) {
  for (size_t lane = 0; lane < offsets.size(); ++lane)
    code_.Remember(this, id.index(), body_[id].size == 1 ? Index() : offsets[lane], values[lane]);
}

Values Evaluator::Evaluate(OpId id, Offsets offsets) {
  const auto recall = [&](Index offset) {
    return code_.Recall(this, id.index(), body_[id].size == 1 ? Index() : offset);
  };
  Indices missing;
  for (const Index each : offsets) {
    const Index offset = body_[id].size == 1 ? Index() : each;
    if (recall(offset) == nullptr && std::ranges::count(missing, offset) == 0) missing.push_back(offset);
  }
  if (!missing.empty()) {
    const Values held = source_(id, missing);
    Provide(id, missing, held.empty() ? Compute(id, missing) : held);
  }
  Values values;
  for (const Index each : offsets) values.push_back(recall(each));
  return values;
}

Values Evaluator::Compute(OpId id, Offsets offsets) {
  switch (body_[id].opcode) {
    case Opcode::kConstant:
      return Constant(id, offsets);
    case Opcode::kBitcast:
    case Opcode::kBitcastConvert:
      return Reinterpret(id, offsets);
    case Opcode::kConcatenate:
      return Concatenate(id, offsets);
    case Opcode::kDot:
      return Dot(id, offsets);
    case Opcode::kScatter:
      return ScatterInRows(id, offsets);
    case Opcode::kDynamicUpdateSlice:
      return Update(id, offsets);
    case Opcode::kPad:
      return Pad(id, offsets);
    case Opcode::kReduce:
      return Reduce(id, offsets);
    case Opcode::kReduceWindow:
      return ReduceWindow(id, offsets);
    case Opcode::kGetTupleElement: {
      const OpId tuple = body_.operand(id, 0);
      const Values all = Compute(tuple, offsets);
      const auto leaves = body_.Leaves(tuple);
      for (size_t at = 0; at < all.size(); ++at)
        Provide(leaves[at % leaves.size()], offsets.subspan(at / leaves.size(), 1), {&all[at], 1});
      return Evaluate(id, offsets);
    }
    default:
      return Category(body_[id].opcode) == OpCategory::kElementwise ? Elementwise(id, offsets) : Move(id, offsets);
  }
}

Values Evaluator::Elementwise(OpId id, Offsets offsets) {
  const Op& op = body_[id];
  absl::InlinedVector<Values, 2> operands;
  for (const native::Link& each : body_.links(id)) {
    if (each.in_step || body_[each.operand].size == 1) {
      operands.push_back(Evaluate(each.operand, offsets));
      continue;
    }
    std::vector<Indices> coordinates;
    for (const Index offset : offsets) coordinates.push_back(CoordinatesIn(code_, *op.shape, offset));
    operands.push_back(Read(each.operand, coordinates));
  }
  const ElementType type = body_[body_.links(id).back().operand].type();
  if (op.opcode != Opcode::kMap) return EmitElementwise(b_, *op.instruction, type, operands);
  Values values;
  for (size_t lane = 0; lane < offsets.size(); ++lane) {
    Values scalars;
    for (const Values& each : operands) scalars.push_back(each[lane]);
    values.push_back(Call(id, scalars).front());
  }
  return values;
}

Values Evaluator::Constant(OpId id, Offsets offsets) {
  const Op& op = body_[id];
  llvm::GlobalVariable*& table = tables_[id];
  if (table == nullptr) {
    const std::vector<Element> elements = ConstantElements(*op.instruction);
    if (elements.size() == 1) return Values(offsets.size(), ConstantOf(b_, op.type(), elements.front()));
    llvm::Constant* bytes =
        llvm::ConstantDataArray::getString(b_.getContext(), PackElements(*op.shape, elements), false);
    table = new llvm::GlobalVariable(*b_.GetInsertBlock()->getModule(), bytes->getType(), true,
                                     llvm::GlobalValue::InternalLinkage, bytes, "table", nullptr,
                                     llvm::GlobalValue::NotThreadLocal, kGlobalSpace);
    table->setAlignment(llvm::Align(native::kVectorBytes));
  }
  return Load(code_, {.start = table, .type = op.type(), .slot_bits = op.shape->stored_bits, .is_read_only = true},
              offsets);
}

Values Evaluator::Call(OpId caller, std::span<Value* const> arguments) {
  const Body& callee = lowering_.callees.at(body_[caller].instruction->to_apply());
  const auto argument = [&](OpId id, Offsets offsets) {
    return callee[id].is_input() ? Values(offsets.size(), arguments[callee[id].number]) : Values();
  };
  Evaluator inner(code_, lowering_, callee, argument);
  return code_.Forgetting([&] {
    Values results;
    for (const OpId each : callee.results()) results.push_back(inner.EvaluateScalar(each));
    return results;
  });
}

}  // namespace hlofuse::emit
