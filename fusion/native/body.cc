#include "hlofuse/fusion/native/body.h"

#include <algorithm>

#include "hlofuse/fusion/kernel/reduction.h"
#include "hlofuse/fusion/native/links.h"

namespace hlofuse::native {
namespace {

// Any reduction without a batch, as [kept, reduced, kept].
std::optional<ReductionDimensions> AsColumn(const Op& op) {
  if (!op.reduction || op.permutes_results || op.link_count != 2) return std::nullopt;
  const ReductionDimensions& shape = *op.reduction;
  if (!shape.is_row) return shape;
  return shape.major == 1 ? std::optional<ReductionDimensions>({false, shape.middle, shape.minor, 1}) : std::nullopt;
}

}  // namespace

std::optional<Opcode> SimpleCombiner(const Module& module, const Instruction& caller) {
  const Computation& callee = module[caller.to_apply()];
  const Instruction& root = callee[callee.root];
  constexpr Opcode kCommutative[] = {Opcode::kAdd, Opcode::kMultiply, Opcode::kMaximum, Opcode::kMinimum,
                                     Opcode::kAnd, Opcode::kOr,       Opcode::kXor};
  const bool simple = std::ranges::count(kCommutative, root.opcode()) > 0 &&
                      std::ranges::is_permutation(root.operands(), callee.parameters);
  return simple ? std::optional(root.opcode()) : std::nullopt;
}

OpId Body::BehindBitcasts(OpId id) const {
  while (ops_[id].opcode == Opcode::kBitcast && ops_[operand(id, 0)].type() == ops_[id].type() &&
         ops_[operand(id, 0)].shape->stored_bits == ops_[id].shape->stored_bits) {
    id = operand(id, 0);
  }
  return id;
}

absl::InlinedVector<OpId, 2> Body::Leaves(OpId id) const {
  if (!ops_[id].shape->is_tuple()) return {id};
  absl::InlinedVector<OpId, 2> leaves;
  for (size_t i = 1; i <= ops_[id].shape->elements.size(); ++i) leaves.emplace_back(id.index() + i);
  return leaves;
}

void Body::Clear() {
  ops_.resize(0);
  links_.clear();
  arguments_.clear();
  results_.clear();
}

OpId Body::AddInput(InstructionView source, const Shape& shape) {
  return arguments_.emplace_back(ops_.Add({.instruction = &*source,
                                           .shape = &shape,
                                           .ref = source.ref(),
                                           .number = static_cast<uint32_t>(arguments_.size()),
                                           .size = shape.element_count}));
}

OpId Body::Add(InstructionView instruction, std::span<const OpId> operands, float flops) {
  const Shape& shape = instruction->shape();
  Op op{.instruction = &*instruction,
        .shape = &shape,
        .ref = instruction.ref(),
        .opcode = instruction->opcode(),
        .first_link = static_cast<uint32_t>(links_.size()),
        .link_count = static_cast<uint32_t>(operands.size()),
        .size = shape.first_array().element_count};
  op.flops = flops / static_cast<float>(std::max<int64_t>(1, op.size));
  if (op.opcode == Opcode::kReduce && ops_[operands.front()].size > 0) {
    op.reduction = NormalizeReduction(instruction);
    op.permutes_results = PermutesResults(instruction);
  }
  for (size_t position = 0; position < operands.size(); ++position) {
    links_.push_back(DescribeLink(*instruction, position, *ops_[operands[position]].shape));
    links_.back().operand = operands[position];
    ++ops_[operands[position]].user_count;
  }
  const OpId id = ops_.Add(op);
  for (uint32_t number = 0; number < shape.elements.size(); ++number) {
    ops_.Add({.instruction = op.instruction,
              .shape = shape.elements[number],
              .ref = op.ref,
              .opcode = Opcode::kGetTupleElement,
              .number = number,
              .first_link = static_cast<uint32_t>(links_.size()),
              .link_count = 1,
              .size = op.size});
    links_.push_back({.operand = id, .in_step = true, .granules = std::max<int64_t>(1, op.size)});
    ++ops_[id].user_count;
  }
  return id;
}

void Body::AddResult(OpId id) {
  results_.push_back(id);
  ++ops_[id].user_count;
}

void Body::JoinWithInnerReduce(OpId outer) {
  OpId inner = operand(outer, 0);
  while (ops_[inner].opcode == Opcode::kBitcast && ops_[inner].user_count == 1 && links(inner).front().in_step)
    inner = operand(inner, 0);
  const std::optional<ReductionDimensions> first = AsColumn(ops_[inner]);
  const std::optional<ReductionDimensions> second = AsColumn(ops_[outer]);
  if (!first || !second || ops_[inner].user_count != 1 || ops_[inner].type() != ops_[outer].type()) return;
  if (first->minor != second->minor && first->major != second->major) return;
  const std::optional<Opcode> combiner = SimpleCombiner(*module_, *ops_[outer].instruction);
  if (!combiner || combiner != SimpleCombiner(*module_, *ops_[inner].instruction)) return;

  const int64_t reduced = first->middle * second->middle;
  Op& op = ops_[outer];
  op.reduction = second->minor == 1 ? ReductionDimensions{true, 1, second->major, reduced}
                                    : ReductionDimensions{false, second->major, reduced, second->minor};
  op.flops += ops_[inner].flops * static_cast<float>(second->middle);
  links_[op.first_link] = {
      .operand = operand(inner, 0), .reads = static_cast<float>(reduced), .granules = second->major};
}

void Body::Finish() {
  for (const OpId id : ids()) {
    if (ops_[id].reduction) JoinWithInnerReduce(id);
  }
}

}  // namespace hlofuse::native
