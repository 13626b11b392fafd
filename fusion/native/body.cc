#include "hlofuse/fusion/native/body.h"

#include <algorithm>

#include "hlofuse/fusion/facts/reduction.h"
#include "hlofuse/fusion/native/links.h"
#include "hlofuse/fusion/native/row_scatters.h"
#include "hlofuse/fusion/native/scan_tree.h"
#include "hlofuse/fusion/native/scans.h"

namespace hlofuse::native {
namespace {

// Any reduction without a batch, as [kept, reduced, kept].
std::optional<ReductionDimensions> AsColumn(const Op& op) {
  if (!op.reduction || op.permutes_results || op.link_count != 2) return std::nullopt;
  const ReductionDimensions& shape = *op.reduction;
  if (!shape.is_row) return shape;
  return shape.major == 1 ? std::optional<ReductionDimensions>({false, shape.middle, shape.minor, 1}) : std::nullopt;
}

uint8_t WordsOf(const Shape& array) { return static_cast<uint8_t>((BitWidth(array.type) + 31) / 32); }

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

OpId Body::UpdatedInput(OpId id) const {
  const OpId array = IsUpdate(ops_[id].opcode) ? BehindBitcasts(operand(id, 0)) : OpId();
  return array && ops_[array].is_input() ? array : OpId();
}

void Body::Clear() {
  ops_.resize(0);
  links_.clear();
  reduces_.clear();
  arguments_.clear();
  results_.clear();
  has_concatenates_ = false;
  has_scatters_ = false;
  starts_long_scan_ = false;
  loop_.reset();
  sort_ = {};
}

OpId Body::AddInput(InstructionView source, const Shape& shape) {
  return arguments_.emplace_back(ops_.Add({.instruction = &*source,
                                           .shape = &shape,
                                           .ref = source.ref(),
                                           .is_given = true,
                                           .words = WordsOf(shape),
                                           .number = static_cast<uint32_t>(arguments_.size()),
                                           .size = shape.element_count}));
}

OpId Body::Add(InstructionView instruction, std::span<const OpId> operands, float flops) {
  const Instruction& source = *instruction;
  const Shape& array = source.shape().first_array();
  const OpId id = ops_.Add({.instruction = &source,
                            .shape = &source.shape(),
                            .ref = instruction.ref(),
                            .opcode = source.opcode(),
                            .words = WordsOf(array),
                            .first_link = static_cast<uint32_t>(links_.size()),
                            .link_count = static_cast<uint32_t>(operands.size()),
                            .flops = flops / static_cast<float>(std::max<int64_t>(1, array.element_count)),
                            .size = array.element_count});
  Op& op = ops_[id];
  const bool is_elementwise = Category(op.opcode) == OpCategory::kElementwise;
  for (size_t position = 0; position < operands.size(); ++position) {
    Op& operand = ops_[operands[position]];
    Link& link = links_.emplace_back();
    if (is_elementwise && operand.shape->element_count == op.size &&
        (operand.shape == &array || (operand.shape->has_default_layout && array.has_default_layout && op.size > 0))) {
      link.in_step = true;
      link.partitions = std::max<int64_t>(1, op.size);
    } else if (op.opcode != Opcode::kBroadcast || operand.size != 1 || op.size == 1) {
      link = DescribeLink(source, position, *operand.shape);
    }
    link.operand = operands[position];
    ++operand.user_count;
    operand.users_in_step += link.in_step ? 1 : 0;
  }
  if (op.opcode == Opcode::kConstant) {
    op.is_given = op.is_immediate = op.size == 1;
    op.words = 0;
  } else if (op.opcode == Opcode::kBitcast || op.opcode == Opcode::kBroadcast) {
    const Op& viewed = ops_[operands.front()];
    op.is_given = viewed.is_given;
    if (op.opcode == Opcode::kBroadcast && viewed.opcode == Opcode::kConstant) {
      op.is_immediate = viewed.is_immediate;
      op.words = 0;
    }
  } else if (op.opcode == Opcode::kReduce && ops_[operands.front()].size > 0) {
    // A parameter may be declared in another layout than the array that it stands for.
    const Shape& input = *ops_[operands.front()].shape;
    op.reduction = NormalizeReduction(source, input);
    op.permutes_results = PermutesResults(source, input);
    reduces_.push_back(id);
  } else if (op.opcode == Opcode::kSlice && ops_[operands.front()].opcode == Opcode::kReduceWindow) {
    reduces_.push_back(id);
  } else if (op.opcode == Opcode::kScatter) {
    has_scatters_ = true;
    NoteRowsOfScatter(id);
  } else if (op.opcode == Opcode::kReduceWindow) {
    starts_long_scan_ |= StartsLongScan(source);
  } else if (op.opcode == Opcode::kSort) {
    sort_ = id;
  }
  has_concatenates_ |= op.opcode == Opcode::kConcatenate;
  if (op.shape->is_tuple()) AddResultsOfVariadic(id);
  return id;
}

void Body::AddResultsOfVariadic(OpId id) {
  const Op op = ops_[id];
  for (uint32_t number = 0; number < op.shape->elements.size(); ++number) {
    ops_.Add({.instruction = op.instruction,
              .shape = op.shape->elements[number],
              .ref = op.ref,
              .opcode = Opcode::kGetTupleElement,
              .words = WordsOf(*op.shape->elements[number]),
              .number = number,
              .first_link = static_cast<uint32_t>(links_.size()),
              .link_count = 1,
              .size = op.size});
    links_.push_back({.operand = id, .in_step = true, .partitions = std::max<int64_t>(1, op.size)});
    ++ops_[id].user_count;
    ++ops_[id].users_in_step;
  }
}

void Body::NoteRowsOfScatter(OpId id) {
  const int64_t rows = RowsOfScatter(*this, id);
  Op& op = ops_[id];
  if (rows == 0 || ops_[operand(id, 0)].shape != op.shape) return;
  op.stays_in_rows = true;
  const std::span<Link> own(&links_[op.first_link], op.link_count);
  const Op& indices = ops_[own[1].operand];
  const int64_t updates = indices.shape->dimensions.front();
  own[0] = {.operand = own[0].operand, .in_step = true, .partitions = op.size};
  ++ops_[own[0].operand].users_in_step;
  own[1] = {.operand = own[1].operand,
            .is_shared_by_lanes = true,
            .reads = static_cast<float>(indices.size) / static_cast<float>(rows),
            .partitions = rows};
  own[2] = {.operand = own[2].operand,
            .is_shared_by_lanes = ops_[own[2].operand].size == updates,
            .reads = static_cast<float>(updates) / static_cast<float>(rows),
            .partitions = rows};
}

OpId Body::AddState(InstructionView loop, const Shape& shape, size_t number) {
  return ops_.Add({.instruction = &*loop,
                   .shape = &shape,
                   .ref = loop.ref(),
                   .opcode = Opcode::kGetTupleElement,
                   .words = WordsOf(shape),
                   .number = static_cast<uint32_t>(number),
                   .size = shape.element_count});
}

void Body::SetLoop(WhileLoop loop) {
  for (const Carried& each : loop.carried) {
    ++ops_[each.initial].user_count;
    ++ops_[each.next].user_count;
  }
  if (loop.condition) ++ops_[loop.condition].user_count;
  loop_ = std::move(loop);
}

void Body::AddResult(OpId id) {
  results_.push_back(id);
  ++ops_[id].user_count;
}

void Body::JoinWithInnerReduce(OpId outer) {
  OpId inner = operand(outer, 0);
  while (ops_[inner].opcode == Opcode::kBitcast && ops_[inner].user_count == 1 && links(inner).front().in_step)
    inner = operand(inner, 0);
  if (!ops_[inner].reduction) return;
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
  op.is_joined_reduce = true;
  op.flops += ops_[inner].flops * static_cast<float>(second->middle);
  links_[op.first_link] = {
      .operand = operand(inner, 0), .reads = static_cast<float>(reduced), .partitions = second->major};
}

void Body::TurnIntoReduce(OpId total) {
  const OpId window = operand(total, 0);
  if (ops_[window].user_count > 1 || !IsTotalOfEachRow(*this, total)) return;
  Op& op = ops_[total];
  const int64_t length = ops_[window].size / op.size;
  op.instruction = ops_[window].instruction;
  op.opcode = Opcode::kReduce;
  op.is_joined_reduce = true;
  op.reduction = {true, 1, op.size, length};
  op.flops = ops_[window].flops;
  op.first_link = static_cast<uint32_t>(links_.size());
  op.link_count = 2;
  links_.push_back({.operand = operand(window, 0), .reads = static_cast<float>(length), .partitions = op.size});
  links_.push_back({.operand = operand(window, 1)});
}

void Body::Finish() {
  for (const OpId each : reduces_) {
    if (ops_[each].opcode == Opcode::kSlice) TurnIntoReduce(each);
    JoinWithInnerReduce(each);
  }
}

}  // namespace hlofuse::native
