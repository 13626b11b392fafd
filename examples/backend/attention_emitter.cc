#include "attention_emitter.h"

#include <algorithm>
#include <optional>
#include <vector>

namespace sample {
namespace {

using hlofuse::InstructionView;
using hlofuse::Opcode;

constexpr int64_t kQueriesPerBlock = 16;
constexpr int64_t kThreadsPerAttentionBlock = 128;

// The reduce in `op(value, broadcast(reduce(value)))`, if it combines with `combiner`.
std::optional<InstructionView> RowReductionOf(InstructionView op, Opcode opcode, Opcode combiner) {
  if (op->opcode() != opcode || op.operand(1)->opcode() != Opcode::kBroadcast) return std::nullopt;
  const InstructionView reduce = op.operand(1).operand(0);
  if (reduce->opcode() != Opcode::kReduce || reduce.operand(0) != op.operand(0)) return std::nullopt;
  const hlofuse::Computation& callee = op.module()[reduce->to_apply()];
  return callee[callee.root].opcode() == combiner ? std::optional(reduce) : std::nullopt;
}

// The ops of the attention that ends in `last`, or none.
std::vector<InstructionView> FindAttention(InstructionView last) {
  if (last->opcode() != Opcode::kDot) return {};
  const InstructionView divide = last.operand(0);
  const std::optional<InstructionView> sum = RowReductionOf(divide, Opcode::kDivide, Opcode::kAdd);
  if (!sum || divide.operand(0)->opcode() != Opcode::kExponential) return {};
  const InstructionView subtract = divide.operand(0).operand(0);
  const std::optional<InstructionView> maximum = RowReductionOf(subtract, Opcode::kSubtract, Opcode::kMaximum);
  if (!maximum || subtract.operand(0)->opcode() != Opcode::kDot) return {};
  return {subtract.operand(0), *maximum, subtract, divide.operand(0), *sum, divide, last};
}

std::optional<hlofuse::LaunchShape> MatchAttention(const hlofuse::GroupView& group) {
  if (group.roots().size() != 1) return std::nullopt;
  const InstructionView last = group.roots().front();
  const std::vector<InstructionView> pattern = FindAttention(last);
  if (pattern.empty()) return std::nullopt;
  std::vector<InstructionView> ops(group.members().begin(), group.members().end());
  std::erase_if(
      ops, [](InstructionView op) { return op->opcode() == Opcode::kBroadcast || op->opcode() == Opcode::kConstant; });
  if (!std::ranges::is_permutation(ops, pattern)) return std::nullopt;
  return hlofuse::LaunchShape{.block_count = (last->shape().size_of(0) + kQueriesPerBlock - 1) / kQueriesPerBlock,
                              .threads_per_block = kThreadsPerAttentionBlock};
}

}  // namespace

void AddAttentionEmitter(hlofuse::Backend& backend) {
  backend.matchers.push_back({"attention", MatchAttention});
  backend.claim = FindAttention;
}

}  // namespace sample
