#include "hlofuse/fusion/step/dot_operands.h"

#include <algorithm>
#include <array>

#include "hlofuse/hlo/dimension_set.h"
#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/passes/rewriter.h"

namespace hlofuse {
namespace {

constexpr int kMostFoldedOps = 8;
constexpr int kWidestQuantizedBits = 8;

bool SwapsLastTwoDimensions(const Instruction& op) {
  if (op.opcode() != Opcode::kTranspose || op.dimensions().size() < 2) return false;
  return CountsUpFrom(0, op.dimensions().first(op.dimensions().size() - 2));
}

bool IsBroadcastValue(const Computation& computation, InstructionId id) {
  for (int step = 0; step < kMostFoldedOps && computation[id].opcode() == Opcode::kBitcast; ++step)
    id = computation[id].operand(0);
  return computation[id].opcode() == Opcode::kBroadcast;
}

// The one operand that is as large as the result of a cheap op; nothing for any other op.
InstructionId FullSizeOperand(const Computation& computation, const Instruction& op) {
  using enum Opcode;
  if (op.opcode() == kBitcast || op.opcode() == kConvert || op.opcode() == kTranspose) return op.operand(0);
  if (op.opcode() != kMultiply && op.opcode() != kDivide && op.opcode() != kAdd && op.opcode() != kSubtract) return {};
  if (IsBroadcastValue(computation, op.operand(1))) return op.operand(0);
  return IsBroadcastValue(computation, op.operand(0)) ? op.operand(1) : InstructionId();
}

InstructionId QuantizedSource(const Computation& computation, InstructionId operand) {
  const Shape& read = computation[operand].shape();
  if (BitWidth(read.type) <= kWidestQuantizedBits) return {};
  for (int step = 0; step < kMostFoldedOps && operand; ++step) {
    const Shape& shape = computation[operand].shape();
    if (shape.element_count != read.element_count) break;
    if (BitWidth(shape.type) <= kWidestQuantizedBits) return operand;
    operand = FullSizeOperand(computation, computation[operand]);
  }
  return {};
}

// What the dot reads in place of each operand.
std::array<InstructionId, 2> SourcesOfDot(const Computation& computation, std::span<const InstructionId> operands) {
  std::array sources = {operands[0], operands[1]};
  for (InstructionId& each : sources) {
    if (SwapsLastTwoDimensions(computation[each])) each = computation[each].operand(0);
  }
  // One operand stays wide, and so says in which type the product is done.
  const size_t larger = computation[sources[0]].shape().byte_size > computation[sources[1]].shape().byte_size ? 0 : 1;
  for (const size_t side : {larger, 1 - larger}) {
    const InstructionId source = QuantizedSource(computation, sources[side]);
    if (!source) continue;
    sources[side] = source;
    break;
  }
  return sources;
}

}  // namespace

void FoldOperandsIntoDots(Module& module) {
  bool has_folded = false;
  const auto can_fold = [](InstructionView each) {
    return each->opcode() == Opcode::kDot && HasPlainShapes(each) &&
           !std::ranges::equal(SourcesOfDot(each.computation(), each->operands()), each->operands());
  };
  RewriteInstructions(module, can_fold, [&](InstructionView dot, Rewriter& out) {
    has_folded = true;
    std::array<InstructionId, 2> sources = SourcesOfDot(out.written(), out.operands());
    for (const size_t side : {0, 1}) sources[side] = out.Reshape(sources[side], dot.operand_shape(side).dimensions);
    return out.Keep(dot->shape(), sources);
  });
  if (has_folded) EliminateDeadCode(module);
}

}  // namespace hlofuse
