// Small matrix products. Each lane keeps one sum, and lanes that need the same element of an operand share its load.

#include <algorithm>

#include "hlofuse/emitters/element/evaluator.h"
#include "hlofuse/emitters/element/scalar_ops.h"
#include "hlofuse/emitters/ir/types.h"
#include "hlofuse/fusion/facts/dot.h"

namespace hlofuse::emit {
namespace {

constexpr int64_t kMostProductsPerTurn = 32;  // Over all lanes.
constexpr int64_t kMostTermsPerTurn = 8;

}  // namespace

Values Evaluator::DotTerms(OpId id, size_t side, Offsets offsets, Index first, int64_t count) {
  const Op& op = body_[id];
  const OpId operand = body_.operand(id, side);
  const Shape& shape = *body_[operand].shape;
  const std::span<const int64_t> contracted = DotDimensions::Of(*op.instruction).contracted[side];
  DimensionList sizes;
  for (const int64_t each : contracted) sizes.push_back(shape.size_of(each));
  std::vector<Indices> sources;
  for (const Index offset : offsets) {
    const Indices result = CoordinatesIn(code_, *op.shape, offset);
    Indices source(shape.rank());
    for (size_t d = 0; d < result.size(); ++d) {
      if (const std::optional<size_t> from = DotOperandDimension(*op.instruction, side, shape, d))
        source[*from] = result[d];
    }
    for (int64_t step = 0; step < count; ++step) {
      const Indices term = code_.algebra().Delinearize(first + step, sizes);
      for (size_t at = 0; at < contracted.size(); ++at) source[static_cast<size_t>(contracted[at])] = term[at];
      sources.push_back(source);
    }
  }
  Values terms = Read(operand, sources);
  for (Value*& each : terms) each = EmitConvert(b_, each, shape.type, DotAccumulatorType(op.type()));
  return terms;
}

Values Evaluator::Dot(OpId id, Offsets offsets) {
  const Op& op = body_[id];
  const ElementType type = DotAccumulatorType(op.type());
  const int64_t terms = ContractedSize(*op.instruction, 0, *body_[body_.operand(id, 0)].shape);
  int64_t per_turn =
      unrolls_ ? terms
               : std::clamp<int64_t>(kMostProductsPerTurn / std::ssize(offsets), 1, std::min(terms, kMostTermsPerTurn));
  while (terms % per_turn != 0) --per_turn;
  const auto turn = [&](Index number, Values sums) {
    const Index first = code_.algebra().Times(number, per_turn);
    const Values left = DotTerms(id, 0, offsets, first, per_turn);
    const Values right = DotTerms(id, 1, offsets, first, per_turn);
    for (size_t at = 0; at < left.size(); ++at) {
      Value*& sum = sums[at / static_cast<size_t>(per_turn)];
      sum = IsFloating(type) ? b_.CreateIntrinsic(llvm::Intrinsic::fma, sum->getType(), {left[at], right[at], sum})
                             : EmitArithmetic(b_, Opcode::kAdd, type, sum,
                                              EmitArithmetic(b_, Opcode::kMultiply, type, left[at], right[at]));
    }
    return sums;
  };
  Values sums = code_.Loop(terms / per_turn, Values(offsets.size(), ConstantOf(b_, type, {})), turn);
  for (Value*& each : sums) each = EmitConvert(b_, each, type, op.type());
  return sums;
}

}  // namespace hlofuse::emit
